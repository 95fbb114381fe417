/* Putting a key in a chosen hash slot, so that shards are spread by plan and not by luck. */
#ifndef EVB_REDIS_SLOTS_H
#define EVB_REDIS_SLOTS_H

enum {
    SLOTS = 16384,
    KEY_BYTES = 64
};

struct key {
    unsigned slot;
    char text[KEY_BYTES];
};

/* "everbloom:{TAG}:" and the rest. TAG is the least decimal number that hashes to the slot. */
__attribute__((format(printf, 2, 3))) struct key key_in_slot(unsigned slot, const char *rest, ...);

#endif
