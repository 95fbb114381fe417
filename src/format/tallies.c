#include "format/tallies.h"

#include "layout/slots.h"

#define STEP_MASK ((UINT64_C(1) << MAX_STEP_BITS) - 1)

_Static_assert((int)TALLIES > (int)LIFE_STEPS, "live deadlines must not share a tally");

static struct steps_seen unpack(uint64_t word)
{
    return (struct steps_seen){word & STEP_MASK, word >> MAX_STEP_BITS & STEP_MASK,
                               word >> 2 * MAX_STEP_BITS & STEP_MASK};
}

static uint64_t pack(struct steps_seen seen)
{
    return seen.last_end | seen.latest << MAX_STEP_BITS | seen.previous << 2 * MAX_STEP_BITS;
}

struct steps_seen steps_read(const struct header *header)
{
    return unpack(slot_load(&header->steps));
}

/*
 * Only a new highest counts, so clocks that take turns do not pass for time going by. If the
 * highest was far ahead of this one, the count starts again.
 */
static void count_step(struct header *header, uint64_t deadline)
{
    uint64_t word = word_load(&header->lived);
    uint64_t steps = 0;
    do {
        uint64_t highest = word & STEP_MASK;
        if (deadline <= highest && highest <= deadline + LIFE_STEPS)
            return;
        steps = deadline > highest ? (word >> MAX_STEP_BITS) + 1 : 1;
    } while (!word_swap(&header->lived, &word, steps << MAX_STEP_BITS | deadline));
}

uint64_t steps_lived(const struct header *header)
{
    return word_load(&header->lived) >> MAX_STEP_BITS;
}

bool steps_note(struct header *header, uint64_t deadline, struct steps_seen *seen)
{
    uint64_t word = slot_load(&header->steps);
    do {
        *seen = unpack(word);
        if (seen->latest == deadline)
            return false;
        *seen = (struct steps_seen){seen->last_end > deadline ? seen->last_end : deadline, deadline,
                                    seen->latest};
    } while (!word_swap(&header->steps, &word, pack(*seen)));
    count_step(header, deadline);
    return true;
}

void steps_cover(struct header *header, uint64_t deadline)
{
    uint64_t word = slot_load(&header->steps);
    while ((word & STEP_MASK) < deadline &&
           !word_swap(&header->steps, &word, (word & ~STEP_MASK) | deadline))
        continue;
}

/*
 * A tally has its deadline below a signed count, as a remove may be noted before its add. It gives
 * way to a later deadline, or to the present one if the clock has been set back.
 */
void tallies_add(struct header *header, uint64_t deadline, int64_t keys)
{
    shared_word *tally = &header->tallies[deadline % TALLIES];
    uint64_t word = word_load(tally);
    uint64_t from = 0;
    do {
        uint64_t held = word & STEP_MASK;
        if (held > deadline && deadline != steps_read(header).latest)
            return;
        from = held == deadline ? word : deadline;
    } while (!word_swap(tally, &word, from + ((uint64_t)keys << MAX_STEP_BITS)));
}

struct tallied tallies_read(const struct header *header, uint64_t step)
{
    struct tallied all = {0};
    int64_t live = 0;
    for (unsigned i = 0; i < TALLIES; i++) {
        uint64_t word = word_load(&header->tallies[i]);
        uint64_t deadline = word & STEP_MASK;
        int64_t keys = (int64_t)(word - deadline) / (1 << MAX_STEP_BITS);
        all.last_end = deadline > all.last_end ? deadline : all.last_end;
        if (deadline > step) {
            live += keys;
            all.first_live =
                all.first_live && all.first_live < deadline ? all.first_live : deadline;
        }
    }
    all.keys = live > 0 ? (uint64_t)live : 0;
    return all;
}
