#include "commands/claims.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/clock.h"
#include "filters/handles.h"

enum {
    STRIPES = 1 << 15,
    DEFAULT_WAIT_SECONDS = 30,
    MAX_WAIT_SECONDS = 86400
};

struct stripes {
    uint64_t used[STRIPES / 64];
    uint64_t written[STRIPES / 64];
};

/* A thread has one claim at most, so the list is short. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list claims = EMPTY_LIST(claims);

/* Usually there is one claim, which needs no mutex. While the list has any, this is `listed`. */
static _Atomic(struct claim *) alone;
static struct claim listed;

/* Of no more bytes than a name can have. */
static unsigned stripe_of(evb_key name)
{
    return hash_of_name(name.data, name.size < EVB_MAX_NAME ? name.size : EVB_MAX_NAME) % STRIPES;
}

static void raise_use(enum use *use, enum use least)
{
    *use = *use > least ? *use : least;
}

void claim_add_all(struct claim *claim, enum use use)
{
    raise_use(&claim->most, use);
    raise_use(&claim->of_all, use);
}

void claim_add_name(struct claim *claim, evb_key name, enum use use)
{
    unsigned stripe = stripe_of(name);
    raise_use(&claim->most, use);
    if (!claim->of_first || claim->first == stripe) {
        claim->first = stripe;
        raise_use(&claim->of_first, use);
    } else if (claim->others || (claim->others = calloc(1, sizeof *claim->others))) {
        claim->others->used[stripe / 64] |= UINT64_C(1) << stripe % 64;
        claim->others->written[stripe / 64] |= (uint64_t)(use == WRITTEN) << stripe % 64;
    } else {
        claim_add_all(claim, use);
    }
}

void claim_free(struct claim *claim)
{
    free(claim->others);
}

static enum use use_of(const struct claim *claim, unsigned stripe)
{
    if (stripe == claim->first)
        return claim->of_first;
    if (!claim->others || !(claim->others->used[stripe / 64] >> stripe % 64 & 1))
        return UNUSED;
    return claim->others->written[stripe / 64] >> stripe % 64 & 1 ? WRITTEN : READ;
}

static bool clash(enum use one, enum use other)
{
    return one && other && (one == WRITTEN || other == WRITTEN);
}

static bool others_clash(const struct stripes *one, const struct stripes *other)
{
    uint64_t both = 0;
    for (size_t i = 0; i < STRIPES / 64; i++)
        both |= (one->written[i] & other->used[i]) | (one->used[i] & other->written[i]);
    return both;
}

static bool conflict(const struct claim *one, const struct claim *other)
{
    return (one->indivisible || other->indivisible) &&
           (clash(one->of_all, other->most) || clash(one->most, other->of_all) ||
            clash(one->of_first, use_of(other, one->first)) ||
            clash(other->of_first, use_of(one, other->first)) ||
            (one->others && other->others && others_clash(one->others, other->others)));
}

/*
 * A strict queue would let one stuck client hold up every name of those who wait for it. So a
 * claim can be passed until the earlier ones in its way are gone. After that it cannot, so it never
 * starves.
 */
static void try_to_grant(struct claim *claim)
{
    bool earlier = true;
    claim->is_next = true;
    for (const struct claim *other = list_first(&claims); other;
         other = list_next(&other->by_arrival)) {
        earlier &= other != claim;
        if (other == claim || !conflict(claim, other))
            continue;
        claim->is_next &= !earlier;
        if (other->granted || (earlier && other->is_next))
            return;
    }
    claim->granted = true;
}

static void remove_locked(struct claim *claim)
{
    list_remove(&claim->by_arrival);
    for (struct claim *other = list_first(&claims); other; other = list_next(&other->by_arrival)) {
        if (other->granted || !conflict(claim, other))
            continue;
        try_to_grant(other);
        if (other->granted)
            pthread_cond_signal(other->wakeup);
    }
    if (!list_first(&claims))
        alone = NULL;
}

/* As long as the library waits for a lock. It is the one to report a bad setting. */
static uint64_t longest_wait_ms(void)
{
    const char *text = getenv("EVERBLOOM_LOCK_TIMEOUT");
    long seconds = text ? strtol(text, NULL, 10) : 0;
    bool valid = seconds >= 1 && seconds <= MAX_WAIT_SECONDS;
    return (uint64_t)(valid ? seconds : DEFAULT_WAIT_SECONDS) * 1000;
}

static void wait_locked(struct claim *claim)
{
    struct timespec end = timespec_of(now_ms() + longest_wait_ms());
    pthread_condattr_t attributes;
    pthread_cond_t wakeup;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&wakeup, &attributes);
    claim->wakeup = &wakeup;
    while (!claim->granted && pthread_cond_timedwait(&wakeup, &mutex, &end) == 0)
        continue;
    claim->wakeup = NULL;
    pthread_cond_destroy(&wakeup);
    pthread_condattr_destroy(&attributes);
}

bool claim_take(struct claim *claim, bool may_wait)
{
    if (atomic_compare_exchange_strong(&alone, &(struct claim *){NULL}, claim))
        return true;
    pthread_mutex_lock(&mutex);
    struct claim *first = atomic_exchange(&alone, &listed);
    if (first && first != &listed) {
        first->granted = true;
        list_append(&claims, &first->by_arrival, first);
    }
    list_append(&claims, &claim->by_arrival, claim);
    try_to_grant(claim);
    if (!claim->granted && may_wait)
        wait_locked(claim);
    bool granted = claim->granted;
    if (!granted)
        remove_locked(claim);
    pthread_mutex_unlock(&mutex);
    return granted;
}

void claim_give_back(struct claim *claim)
{
    if (atomic_compare_exchange_strong(&alone, &(struct claim *){claim}, NULL))
        return;
    pthread_mutex_lock(&mutex);
    remove_locked(claim);
    pthread_mutex_unlock(&mutex);
}
