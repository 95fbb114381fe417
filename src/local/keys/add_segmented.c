/*
 * Adding keys to a filter whose segments or allow-list may change meanwhile.
 *
 * A key is checked in the older segments and competes in the newest; then the revision is compared
 * again. If it moved, a winner does the same over the later segments only. (Competing again in all
 * gives no winner, and skipping any gives two.) If the files were swapped, every key starts over.
 */
#include <string.h>

#include "base/error.h"
#include "kind/expiring.h"
#include "local/keys/allow.h"
#include "local/keys/keys.h"
#include "local/keys/segment_append.h"

enum standing {
    LEADING, /* it has won wherever it has competed */
    BEATEN,
    RENEWED, /* not new, but it goes into the newest segment to live longer */
    LISTED,  /* it goes into the newest segment, and whoever takes it off the allow-list wins */
};

struct contest {
    struct filter *filter;
    const evb_key *keys;
    size_t count;
    bool *is_new;
    uint64_t id;           /* of the files that the open keys are being added to */
    unsigned requests;     /* for a next segment */
    uint64_t asked_ms;     /* when it made the last one */
    int failure;           /* there is no next segment, so only keys that have begun go on */
    size_t open;           /* how many keys are undecided */
    uint16_t place[CHUNK]; /* of each open key in the caller's arrays; the rest go by this order */
    struct hash hash[CHUNK];
    uint8_t standing[CHUNK];
    uint64_t next[CHUNK]; /* the first segment that the key has not been through */
};

/* Some of the open keys, packed for the probe. */
struct heat {
    size_t count;
    uint16_t index[CHUNK];
    struct hash hash[CHUNK];
    bool result[CHUNK];
};

static void start_over(struct contest *contest, const struct view *view)
{
    const struct probe *probe = view->newest->probe;
    contest->id = view->entry.files.id;
    if (contest->open == contest->count)
        probe->hash_keys(&view->hasher, contest->keys, contest->count, contest->hash);
    for (size_t i = 0; i < contest->open; i++) {
        const evb_key *key = &contest->keys[contest->place[i]];
        if (contest->open < contest->count)
            probe->hash_keys(&view->hasher, key, 1, &contest->hash[i]);
        bool listed = allow_index_has(&view->allowed, &view->hasher, contest->hash[i], *key);
        contest->standing[i] = listed ? LISTED : LEADING;
        contest->next[i] = 0;
    }
    if (contest->open == 1)
        view_prefetch(view, contest->hash[0]);
}

/* The keys yet to go through this segment: those that lead or, for writing, all but the beaten. */
static void call_heat(const struct contest *contest, const struct segment *segment, bool writing,
                      struct heat *heat)
{
    size_t count = 0;
    for (size_t i = 0; i < contest->open; i++) {
        heat->index[count] = (uint16_t)i;
        heat->hash[count] = contest->hash[i];
        count += (writing ? contest->standing[i] != BEATEN : contest->standing[i] == LEADING) &
                 (contest->next[i] <= segment->fixed.ordinal);
    }
    heat->count = count;
}

/* The analyzer takes a heat for unchanged once its hashes are passed as const. */
/* NOLINTBEGIN(clang-analyzer-core.uninitialized.*) */
static void look_in(struct contest *contest, const struct view *view, const struct segment *segment,
                    struct heat *heat)
{
    if (!heat->count)
        return;
    segment_check(segment, heat->hash, heat->count, heat->result);
    if (!memchr(heat->result, true, heat->count))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < heat->count; i++) {
        if (heat->result[i])
            contest->standing[heat->index[i]] =
                view->entry.params.flags & EVB_REFRESH ? RENEWED : BEATEN;
        heat->index[kept] = heat->index[i];
        heat->hash[kept] = heat->hash[i];
        kept += !heat->result[i];
    }
    heat->count = kept;
}

static void look_in_older(struct contest *contest, const struct view *view, uint64_t now_ms,
                          bool all_fresh, struct heat *heat)
{
    /* A growing filter's newest segment too, so that repeats ask for no room. */
    unsigned count = view->count - !view_is(view, EVB_GROWING);
    for (unsigned index = count; index-- > 0;) {
        if (!all_fresh || index == count - 1)
            call_heat(contest, view->segments[index], false, heat);
        if (segment_live(view, index, now_ms))
            look_in(contest, view, view->segments[index], heat);
    }
}

/* The second segment that it asks for must do, even if making each outlasts its step. */
static bool needs_next_step(const struct contest *contest, const struct view *view, uint64_t now_ms)
{
    return step_is_over(view, now_ms) &&
           (contest->requests < 2 || step_is_over(view, contest->asked_ms));
}

/* Returns whether some keys must wait for the next segment. */
static bool compete(struct contest *contest, const struct view *view, uint64_t now_ms,
                    struct heat *heat)
{
    const struct segment *newest = view->newest;
    bool growing = view_is(view, EVB_GROWING);
    call_heat(contest, newest, true, heat);
    size_t count = heat->count;
    if (count && growing)
        count = reserve_room(newest, count, contest->failure);
    else if (view_is(view, EVB_EXPIRING) && !contest->failure &&
             needs_next_step(contest, view, now_ms))
        count = 0;
    if (!count)
        return heat->count;
    segment_add(newest, heat->hash, count, heat->result);
    uint64_t placed = 0;
    uint64_t renewed = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t *standing = &contest->standing[heat->index[i]];
        contest->next[heat->index[i]] = newest->fixed.ordinal + 1;
        placed += heat->result[i];
        renewed += heat->result[i] && *standing == RENEWED;
        if (*standing == LEADING && !heat->result[i])
            *standing = view->entry.params.flags & EVB_REFRESH ? RENEWED : BEATEN;
    }
    if (growing && placed < count)
        return_room(newest, count - placed);
    if (renewed)
        word_add(&newest->header->taken, renewed);
    if (view_is(view, EVB_COUNTING))
        header_add_count(newest->header, this_thread->stripe, count);
    return count < heat->count;
}
/* NOLINTEND(clang-analyzer-core.uninitialized.*) */

static void keep_open(struct contest *contest, size_t from, size_t to)
{
    contest->place[to] = contest->place[from];
    contest->hash[to] = contest->hash[from];
    contest->standing[to] = contest->standing[from];
    contest->next[to] = contest->next[from];
}

/* Closes the keys that are through with this view, which was still current after their writes. */
static void decide(struct contest *contest, const struct view *view)
{
    size_t kept = 0;
    uint64_t winners = 0;
    for (size_t i = 0; i < contest->open; i++) {
        enum standing standing = contest->standing[i];
        bool through = standing == BEATEN || contest->next[i] > view->entry.files.last;
        if (through && standing != LISTED) {
            contest->is_new[contest->place[i]] = standing == LEADING;
            winners += standing == LEADING;
        } else {
            keep_open(contest, i, kept++);
        }
    }
    contest->open = kept;
    if (winners && !view_is(view, EVB_COUNTING))
        header_add_count(view->newest->header, this_thread->stripe, winners);
}

/* Only listed keys are open, and their bits are set. They stay open if the files were swapped. */
__attribute__((noinline)) static int unlist(struct contest *contest, const struct view *view)
{
    evb_key keys[CHUNK];
    bool changed[CHUNK];
    for (size_t i = 0; i < contest->open; i++)
        keys[i] = contest->keys[contest->place[i]];
    int code = allow_take_off(contest->filter->directory, view, keys, contest->open, changed);
    if (code)
        return code == SWAPPED ? 0 : code;
    uint64_t winners = 0;
    for (size_t i = 0; i < contest->open; i++) {
        contest->is_new[contest->place[i]] = changed[i];
        winners += changed[i];
    }
    contest->open = 0;
    word_add(&view->newest->header->uneven, winners); /* they may have been counted before */
    if (!view_is(view, EVB_COUNTING))
        header_add_count(view->newest->header, this_thread->stripe, winners);
    return 0;
}

/* Keys that were written may have won, and nobody else will be told so; they must go on. */
static void withdraw_unwritten(struct contest *contest)
{
    size_t kept = 0;
    for (size_t i = 0; i < contest->open; i++)
        if (contest->next[i])
            keep_open(contest, i, kept++);
    contest->open = kept;
}

/* Out of line, as is unlist(), so that its arrays are off the stack while a segment is made. */
__attribute__((noinline)) static bool run_heats(struct contest *contest, const struct view *view,
                                                uint64_t now_ms)
{
    bool all_fresh = !contest->id || contest->id != view->entry.files.id;
    if (all_fresh)
        start_over(contest, view);
    struct heat heat;
    look_in_older(contest, view, now_ms, all_fresh, &heat);
    return compete(contest, view, now_ms, &heat);
}

static int play_round(struct contest *contest)
{
    struct view *view = NULL;
    int code = filter_enter(contest->filter, true, &view);
    if (code)
        return code;
    uint64_t now_ms = view_now(view);
    bool needs_segment = run_heats(contest, view, now_ms);
    bool current = view_current(view);
    if (current)
        decide(contest, view);
    if (!current || !contest->open) {
        filter_leave();
        return 0;
    }
    view_hold(view);
    filter_leave();
    if (needs_segment) {
        contest->requests++;
        contest->asked_ms = now_ms;
        contest->failure = append_segment(contest->filter->directory, view, now_ms);
        if (contest->failure)
            withdraw_unwritten(contest);
    } else {
        code = unlist(contest, view);
    }
    view_release(view);
    return code;
}

int contest_keys(struct filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    struct contest contest; /* too large to clear for a single key */
    contest.filter = filter;
    contest.keys = keys;
    contest.count = contest.open = count;
    contest.is_new = is_new;
    contest.id = contest.asked_ms = contest.requests = 0;
    contest.failure = 0;
    for (size_t i = 0; i < count; i++) {
        contest.place[i] = (uint16_t)i;
        is_new[i] = false;
    }
    int code = 0;
    while (!code && contest.open)
        code = play_round(&contest);
    /* The later segments cannot be read. Those that won so far are told, or they would be lost. */
    for (size_t i = 0; code != EVB_DROPPED && contest.id && i < contest.open; i++)
        is_new[contest.place[i]] = contest.standing[i] == LEADING && contest.next[i];
    return code ? code : contest.failure;
}
