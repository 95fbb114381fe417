/* Dynamic filters whose keys collide all the time. Link src/libcore.la with $(narrow_flags). */
#ifndef TEST_NARROW_H
#define TEST_NARROW_H

/*
 * Segments that are mapped from now on, here and in the workers started later, use only so many
 * fingerprints and pairs of buckets. 0 means all. With fewer pairs, verify finds the rest zeroed.
 */
void narrow_slots(unsigned fingerprints, unsigned pairs);

#endif
