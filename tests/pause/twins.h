/* Keys that collide where a test wants them to, once narrow_slots(FEW_PRINTS, 1) is in force. */
#ifndef TEST_TWINS_H
#define TEST_TWINS_H

#include "dynamic_model.h"

enum {
    FEW_PRINTS = 255, /* more than two buckets have slots, so that segments fill */
    FILLERS = 1024
};

struct cast {
    /* Key 0 is a twin of key 1 in the first segment, of 2 in the second, and of 3 in both. */
    evb_key keys[KEYS];
    unsigned twins[KEYS];     /* in any segment; each key is its own */
    evb_key fillers[FILLERS]; /* twins of each other at most */
    uint32_t bytes[KEYS + FILLERS];
};

/* For dynamic filters that hash as `sample` does. If it is NULL, there are to be no twins. */
void choose_cast(struct cast *cast, evb_filter *sample);

#endif
