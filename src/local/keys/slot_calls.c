#include "local/keys/slot_calls.h"

#include "format/tallies.h"
#include "kind/dynamic.h"
#include "local/keys/keys.h"

void begin_slot_call(struct slot_call *call, const struct view *view, uint64_t now_ms)
{
    uint64_t ttl_ms = view->entry.params.ttl_ms;
    uint64_t step = ttl_ms ? step_at(ttl_ms, now_ms) : 0;
    call->count = view->list.count;
    call->first_open = first_open_segment(&view->list);
    call->changes_repeats = call->outdated = false;
    call->revision_at = view->revision_at;
    call->revision = view->revision;
    call->ended_count = call->deadline = call->kept = 0;
    for (unsigned i = 0; i < call->count; i++) {
        const struct table *table = &view->segments[i]->table;
        call->segments[i] =
            (struct slot_segment){table, .live = ttl_ms ? marker_after(table, step) : 0};
    }
}

/* When a writer gave this deadline. */
static uint64_t step_of_add(const struct table *table, uint64_t deadline)
{
    uint64_t end = table->slots.first_step + deadline;
    return deadline && end > LIFE_STEPS ? end - LIFE_STEPS : 0;
}

/* Slots that only this caller's clock finds expired are taken last, as it may be wrong. */
bool announce_deadline(struct slot_call *call, const struct view *view, uint64_t now_ms)
{
    const struct table *table = &view->newest->table;
    uint64_t step = step_at(table->slots.ttl_ms, now_ms);
    uint64_t deadline = tag_of_step(table, step + LIFE_STEPS);
    call->deadline = deadline ? deadline : 1;
    if (!deadline) { /* this clock is far behind the segment, and must not seem to confirm it */
        steps_cover(view->newest->header, call->deadline);
        call->kept = marker_after(table, step);
        return true;
    }
    struct steps_seen seen;
    bool first = steps_note(view->newest->header, call->deadline, &seen);
    uint64_t previous = step_of_add(table, seen.previous);
    call->kept = marker_after(table, previous < step ? previous : step);
    return first;
}

void start_slot_reads(const struct view *view, struct key_batch *batch)
{
    for (unsigned i = 0; batch->count > 1 && i < view->list.count; i++)
        start_reads(view->segments[i], batch);
}

static void take_from_tally(const struct view *view, uint32_t ended, int64_t keys)
{
    tallies_add(view->segments[ended >> MAX_STEP_BITS]->header, ended % (1U << MAX_STEP_BITS),
                -keys);
}

/* A batch has few different deadlines, so each costs the header one write. */
static void note_ended(const struct slot_call *call, const struct view *view)
{
    enum {
        PLACES = 2 * TALLIES
    };
    uint32_t which[PLACES] = {0};
    uint32_t keys[PLACES] = {0};
    for (size_t i = 0; i < call->ended_count; i++) {
        uint32_t ended = call->ended[i];
        size_t at = (ended + (ended >> MAX_STEP_BITS) * TALLIES) % PLACES;
        if (which[at] != ended) {
            if (keys[at])
                take_from_tally(view, which[at], keys[at]);
            which[at] = ended;
            keys[at] = 0;
        }
        keys[at]++;
    }
    for (size_t at = 0; at < PLACES; at++)
        if (keys[at])
            take_from_tally(view, which[at], keys[at]);
}

void end_slot_call(const struct slot_call *call, const struct view *view)
{
    for (unsigned i = 0; i < call->count; i++) {
        const struct slot_segment *did = &call->segments[i];
        struct header *header = view->segments[i]->header;
        count_in(view->segments[i], (uint64_t)did->taken - did->freed);
        if (did->stuck)
            word_add(&header->stuck, did->stuck);
        if (call->deadline && did->taken + did->renewed)
            tallies_add(header, call->deadline, did->taken + did->renewed);
    }
    if (call->ended_count == 1)
        take_from_tally(view, call->ended[0], 1);
    else if (call->ended_count)
        note_ended(call, view);
}

void remove_from_slots(const struct view *view, struct key_batch *batch, bool *found)
{
    struct slot_call call;
    begin_slot_call(&call, view, batch->now_ms);
    start_slot_reads(view, batch);
    view->newest->probe->rules->remove(&call, batch, found);
    end_slot_call(&call, view);
}

/* The last reading of a clock that was not in this step, or this step if that is earlier. */
static uint64_t sure_step(const struct view *view, uint64_t step)
{
    for (unsigned i = view->list.count; i-- > 0;) {
        const struct table *table = &view->segments[i]->table;
        struct steps_seen seen = steps_read(view->segments[i]->header);
        uint64_t latest = step_of_add(table, seen.latest);
        uint64_t other = latest == step ? step_of_add(table, seen.previous) : latest;
        if (other)
            return other < step ? other : step;
    }
    return 0;
}

void read_step_history(const struct view *view, uint64_t now_ms, struct step_history *history)
{
    uint64_t sure = sure_step(view, step_at(view->entry.params.ttl_ms, now_ms));
    for (unsigned i = 0; i < view->list.count; i++) {
        const struct segment *segment = view->segments[i];
        uint64_t first_step = segment->table.slots.first_step;
        struct tallied tallied = tallies_read(segment->header, tag_of_step(&segment->table, sure));
        /* The first is the rule. The second guards against damage to it. */
        uint64_t last_end = steps_read(segment->header).last_end;
        last_end = last_end > tallied.last_end ? last_end : tallied.last_end;
        history->last_ends[i] = last_end ? first_step + last_end : 0;
        uint64_t began = step_of_add(&segment->table, tallied.first_live);
        history->sure = sure;
        history->sure_load = tallied.keys;
        history->sure_span = began && began <= sure ? sure - began + 1 : 1;
        history->lived = steps_lived(segment->header);
    }
}
