/* Tells whether a list has some number of different keys, in at most 64 MiB. */
#ifndef DISTINCT_H
#define DISTINCT_H

#include <everbloom.h>

struct distinct;

/* NULL if memory ran out. */
struct distinct *distinct_open(uint64_t wanted, bool ignores_case);
void distinct_add(struct distinct *distinct, const evb_key *keys, size_t count);

/*
 * If they are too few, it sets their number and the words to say before it. Above four million
 * wanted that comes from a sample, and repeats may make up nearly 1% of a list that is enough.
 */
bool distinct_are_enough(const struct distinct *distinct, uint64_t *count, const char **hedge);

void distinct_close(struct distinct *distinct);

#endif
