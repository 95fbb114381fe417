/*
 * Who is using which names. A claim lists all that a command or a transaction will use, and is
 * granted whole, so there is no deadlock. Two conflict if one of them is indivisible, and one
 * writes a name that the other uses. Names are hashed to stripes, so a few conflict by chance.
 */
#ifndef CLAIMS_H
#define CLAIMS_H

#include <everbloom.h>
#include <pthread.h>

#include "list.h"

enum use {
    UNUSED,
    READ,
    WRITTEN
};

/* Start from zeros. */
struct claim {
    bool indivisible; /* a transaction, or a command on several names */
    enum use most;    /* of any name */
    enum use of_all;
    enum use of_first;
    unsigned first;         /* most claims have only this stripe */
    struct stripes *others; /* optional */

    bool granted;
    bool is_next;           /* no earlier claim is in its way, so later ones may not pass it */
    pthread_cond_t *wakeup; /* while it waits */
    struct link by_arrival;
};

void claim_add_name(struct claim *claim, evb_key name, enum use use);
void claim_add_all(struct claim *claim, enum use use);
void claim_free(struct claim *claim);

/* False if it was not granted in time. Otherwise give it back. */
bool claim_take(struct claim *claim, bool may_wait);
void claim_give_back(struct claim *claim);

#endif
