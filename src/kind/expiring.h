/* The rules of time that both expiring kinds follow. */
#ifndef EVB_EXPIRING_H
#define EVB_EXPIRING_H

#include "kind/kind.h"

uint64_t step_ms(const struct shape_list *list);
bool segment_unexpired(const struct shape_list *list, unsigned index, uint64_t now_ms);
bool step_is_over(const struct shape_list *list, uint64_t now_ms);
bool may_delete(const struct shape_list *list, unsigned index, uint64_t now_ms);

#endif
