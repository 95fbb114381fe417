/*
 * Dividing a batch of adds among threads. Each share is a run of the newest segment's pages, and
 * keeps its keys in order. So equal keys never race, and in a Bloom filter no key has any effect on
 * another share: the answers are those of one thread.
 */
#include <stdlib.h>
#include <string.h>

#include "layout/byte_sets.h"
#include "local/keys/keys.h"

enum {
    ROUND_KEYS = 8 * CHUNK,
    ROUND_WORDS = ROUND_KEYS / 64
};

/* Each share picks its own keys. Sorting them on one thread would cost half as much as the adds. */
struct division {
    struct filter *filter;
    struct additions given;
    struct view *view; /* which the hashes are for, and whose newest segment has the round's room */
    struct hash hashes[ROUND_KEYS];
    uint8_t share_of[ROUND_KEYS];
    uint64_t won[MAX_SHARES][ROUND_WORDS]; /* a bit for each key */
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

static size_t words_for(size_t keys)
{
    return (keys + 63) / 64;
}

static void assign_shares(struct division *division, const struct table *given_table,
                          unsigned shares)
{
    const struct table table = *given_table; /* or each store would have it read again */
    size_t count = division->given.count;
    batch_hash(&table, &(struct key_batch){division->given.keys, division->hashes, .count = count});
    _Static_assert(MAX_SHARES < 64, "a share is the top six bits of a product");
    uint64_t page_width = ((uint64_t)shares << 58) / table.geometry.pages;
    for (size_t i = 0; i < count; i++)
        division->share_of[i] = (uint8_t)(page_of(&table, division->hashes[i]) * page_width >> 58);
    memset(division->share_of + count, MAX_SHARES, 64 * words_for(count) - count);
}

/* A bit for each of 64 keys that is in this share. */
static uint64_t members(const uint8_t *share_of, unsigned share)
{
    uint64_t set = 0;
#pragma GCC unroll 8
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t differences = eight_bytes(share_of + at) ^ share * EACH_BYTE;
        set |= bytes_as_bits((0x80 * EACH_BYTE - differences) >> 7) << at;
    }
    return set;
}

static int add_share(void *context, unsigned share)
{
    struct division *division = context;
    const evb_key *all_keys = division->given.keys;
    size_t words = words_for(division->given.count);
    uint64_t sets[ROUND_WORDS];
    size_t count = 0;
    for (size_t word = 0; word < words; word++) {
        sets[word] = members(division->share_of + 64 * word, share);
        count += (size_t)__builtin_popcountll(sets[word]);
        division->won[share][word] = 0;
    }
    if (!count)
        return 0;
    evb_key *keys = malloc(count * (sizeof(evb_key) + sizeof(struct hash) + sizeof(bool)));
    if (!keys)
        return fail_memory();
    struct hash *hashes = (struct hash *)(keys + count);
    bool *is_new = memset(hashes + count, false, count);
    for (size_t word = 0, i = 0; word < words; word++)
        for (uint64_t set = sets[word]; set; set &= set - 1, i++) {
            size_t place = 64 * word + (unsigned)__builtin_ctzll(set);
            keys[i] = all_keys[place];
            hashes[i] = division->hashes[place];
        }
    const struct view *view = division->view;
    int code = add_batch(division->filter,
                         (struct additions){keys, count, is_new, division->given.if_absent, hashes,
                                            view->entry.files.id, view->newest});
    for (size_t word = 0, i = 0; word < words; word++) {
        uint64_t won = 0;
        for (uint64_t set = sets[word]; set; set &= set - 1)
            won |= (set & -set) * is_new[i++];
        division->won[share][word] = won;
    }
    free(keys);
    return code;
}

static void give_answers(const struct division *division, unsigned shares)
{
    size_t count = division->given.count;
    for (size_t first = 0; first < count; first += 64) {
        uint64_t won = 0;
        uint64_t answers[8];
        for (unsigned share = 0; share < shares; share++)
            won |= division->won[share][first / 64];
        for (unsigned i = 0; i < 8; i++)
            answers[i] = bits_as_bytes((uint8_t)(won >> 8 * i));
        memcpy(division->given.is_new + first, answers, count - first < 64 ? count - first : 64);
    }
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
        division->given = *given;
        assign_shares(division, &view->table, shares);
    }
    filter_leave();
    if (!divides)
        return add_batch(filter, *given);
    code = run_shares(&filter->base.sharing, shares, add_share, division);
    return_room(view->newest, given->count);
    view_release(view);
    if (given->is_new)
        give_answers(division, shares);
    return code;
}

static int add_divided(struct filter *filter, struct additions given)
{
    struct division *division = malloc(sizeof *division);
    if (!division)
        return add_batch(filter, given);
    division->filter = filter;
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
