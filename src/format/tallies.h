/*
 * What the header of a segment with deadlines remembers: the times that its writers have read, and
 * how many keys have each deadline. All are steps from the segment's start. Checks never read them,
 * but they decide when the segment is deleted.
 */
#ifndef EVB_TALLIES_H
#define EVB_TALLIES_H

#include "format/header.h"

/* As the deadlines that writers gave, so 0 means none. */
struct steps_seen {
    uint64_t last_end; /* the highest */
    uint64_t latest;
    uint64_t previous; /* before the latest, and different from it */
};

struct steps_seen steps_read(const struct header *header);
/* Before any slot is given `deadline`. True if it was not the latest already. */
bool steps_note(struct header *header, uint64_t deadline, struct steps_seen *seen);
/* How many different steps were noted, in rising order. A jump of the clock counts as one. */
uint64_t steps_lived(const struct header *header);
/* Raises `last_end` alone. */
void steps_cover(struct header *header, uint64_t deadline);

/* `keys` is negative for those that were renewed or removed. */
void tallies_add(struct header *header, uint64_t deadline, int64_t keys);

struct tallied {
    uint64_t keys;       /* whose deadlines come after the step that was asked for */
    uint64_t first_live; /* the earliest of those; 0 if there are none */
    uint64_t last_end;   /* the latest of all */
};

struct tallied tallies_read(const struct header *header, uint64_t step);

#endif
