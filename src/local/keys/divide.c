/*
 * Dividing a batch of adds among threads. Each share is a run of the newest segment's pages, and
 * keeps its keys in order. So equal keys never race, and in a Bloom filter no key has any effect on
 * another share: the answers are those of one thread.
 */
#include <stdlib.h>
#include <string.h>

#include "local/keys/keys.h"

enum {
    ROUND_KEYS = 8 * CHUNK
};

struct division {
    struct filter *filter;
    bool if_absent;
    struct view *view; /* which the hashes are for, and whose newest segment has the round's room */
    size_t starts[MAX_SHARES + 1];

    /* In the order of the batch. */
    struct hash given_hashes[ROUND_KEYS];
    uint16_t places[ROUND_KEYS]; /* first the key's share, then where it is below */

    /* Share after share. */
    evb_key keys[ROUND_KEYS];
    struct hash hashes[ROUND_KEYS];
    bool is_new[ROUND_KEYS];
};

/* The order of all the keys decides which go to the next segment, or are left if there is none. */
static bool may_need_segment(const struct view *view, size_t count, uint64_t now_ms)
{
    const struct segment *newest = view->newest;
    if (newest->table.layout->sealed || needs_next_step(&view->list, (struct requests){0}, now_ms))
        return true;
    if (!newest->reserves && !kind_is_dynamic(view->kind))
        return false;
    /* Twice, as the shares reserve again what the round holds. */
    uint64_t load = newest->reserves ? word_load(&newest->header->reserved) + count
                                     : view_load_of(view, newest, now_ms);
    return load + count > newest->fixed.shape.room;
}

/* Or else other writers could take it, and shares of a filter that cannot grow would stop apart. */
static bool hold_room(const struct segment *segment, size_t count)
{
    size_t held = reserve_room(segment, count, false);
    if (held < count)
        return_room(segment, held);
    return held == count;
}

static void sort_by_share(struct division *division, const struct table *table,
                          struct additions given, unsigned shares)
{
    batch_hash(table,
               &(struct key_batch){given.keys, division->given_hashes, .count = given.count});
    uint64_t page_width = UINT64_MAX / table->geometry.pages;
    size_t next[MAX_SHARES] = {0};
    for (size_t i = 0; i < given.count; i++) {
        uint64_t share =
            high_product(page_of(table, division->given_hashes[i]) * page_width, shares);
        division->places[i] = (uint16_t)share;
        next[share]++;
    }
    division->starts[0] = 0;
    for (unsigned share = 0; share < shares; share++) {
        division->starts[share + 1] = division->starts[share] + next[share];
        next[share] = division->starts[share];
    }
    for (size_t i = 0; i < given.count; i++) {
        size_t place = next[division->places[i]]++;
        division->places[i] = (uint16_t)place;
        division->keys[place] = given.keys[i];
        division->hashes[place] = division->given_hashes[i];
    }
}

static int add_share(void *context, unsigned share)
{
    struct division *division = context;
    size_t first = division->starts[share];
    size_t count = division->starts[share + 1] - first;
    memset(division->is_new + first, false, count);
    /* They come from another core, and a load after an atomic write would wait for each alone. */
    for (size_t i = first; i < first + count; i += 64 / sizeof(struct hash))
        __builtin_prefetch(division->hashes + i);
    return add_batch(division->filter,
                     (struct additions){division->keys + first, count, division->is_new + first,
                                        division->if_absent, division->hashes + first,
                                        division->view->entry.files.id, division->view->newest});
}

/* Adds as many of the keys as it sets `given->count` to. */
static int add_round(struct division *division, struct additions *given)
{
    struct filter *filter = division->filter;
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(filter, true, &view, &now_ms);
    if (code)
        return filter_failure(filter, code);
    bool has_list = view->entry.allowed; /* each call that takes keys off it is a commit */
    if (!has_list && given->count > ROUND_KEYS)
        given->count = ROUND_KEYS;
    unsigned shares = count_shares(&filter->base.sharing, given->count, LEAST_SHARE_KEYS);
    bool divides = shares > 1 && !has_list && !may_need_segment(view, given->count, now_ms) &&
                   hold_room(view->newest, given->count);
    if (divides) {
        view_hold(division->view = view);
        sort_by_share(division, &view->table, *given, shares);
    }
    filter_leave();
    if (!divides)
        return add_batch(filter, *given);
    code = run_shares(&filter->base.sharing, shares, add_share, division);
    return_room(view->newest, given->count);
    view_release(view);
    bool *is_new = given->is_new;
    for (size_t i = 0, count = given->count; is_new && i < count; i++)
        is_new[i] = division->is_new[division->places[i]];
    return code;
}

static int add_divided(struct filter *filter, struct additions given)
{
    struct division *division = malloc(sizeof *division);
    if (!division)
        return add_batch(filter, given);
    division->filter = filter;
    division->if_absent = given.if_absent;
    int code = 0;
    for (size_t done = 0; !code && done < given.count;) {
        struct additions round = additions_from(given, done);
        code = add_round(division, &round);
        done += round.count;
    }
    free(division);
    return code;
}

int local_add_many_shared(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new)
{
    return add_divided(local(handle), (struct additions){keys, count, is_new, .if_absent = false});
}

int local_add_if_absent_shared(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new)
{
    return add_divided(local(handle), (struct additions){keys, count, is_new, .if_absent = true});
}
