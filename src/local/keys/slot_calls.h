/* Between a dynamic filter's view and the rules of slots: setting a call up, and noting its work.
 */
#ifndef EVB_SLOT_CALLS_H
#define EVB_SLOT_CALLS_H

#include "local/handle/view.h"

void begin_slot_call(struct slot_call *call, const struct view *view, uint64_t now_ms);

/*
 * Next, for adds with deadlines. The view must still be current after it, so that whoever deletes
 * the segment knows of them. True if it may be time to tidy, as for the first caller in a step.
 */
bool announce_deadline(struct slot_call *call, const struct view *view, uint64_t now_ms);

/* Starts any disk reads together. */
void start_slot_reads(const struct view *view, struct key_batch *batch);

void end_slot_call(const struct slot_call *call, const struct view *view);

/* Whatever the allow-list says. */
void remove_from_slots(const struct view *view, struct key_batch *batch, bool *found);

void read_step_history(const struct view *view, uint64_t now_ms, struct step_history *history);

#endif
