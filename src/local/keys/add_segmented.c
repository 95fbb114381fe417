/*
 * Adding keys to a filter whose segments or allow-list may change meanwhile.
 *
 * A key is checked in the older segments and written to the newest; then the revision is compared
 * again. If it moved, a winner does the same over the later segments only. (Going through all again
 * gives no winner, and skipping any gives two.) If the files were swapped, every key starts over.
 */
#include "local/keys/add_segmented.h"
#include "base/error.h"
#include "layout/hash.h"

#include <stdlib.h>
#include <string.h>

#include "local/keys/allow.h"
#include "local/keys/check.h"
#include "local/keys/segment_append.h"

enum key_state {
    NEW_SO_FAR, /* it was absent from, or has won in, every segment so far */
    NOT_NEW,
    RENEWED, /* not new, but it goes into the newest segment to live longer */
    LISTED,  /* it goes into the newest segment, and whoever takes it off the allow-list wins */
};

struct segmented_add {
    struct filter *filter;
    const evb_key *keys; /* NULL if only their hashes are known */
    size_t count;
    bool *is_new;
    struct unlisting *waiting; /* NULL if listed keys are taken off at once */
    uint64_t id;               /* of the files that the open keys are being added to */
    unsigned requests;         /* for a next segment */
    uint64_t asked_ms;         /* when it made the last one */
    int failure;               /* there is no next segment, so only keys that have begun go on */
    size_t open;               /* how many keys are undecided */
    uint16_t place[CHUNK]; /* of each open key in the caller's arrays; the rest go by this order */
    struct hash hash[CHUNK];
    uint8_t state[CHUNK];
    uint64_t next[CHUNK]; /* the first segment that the key has not been through */
};

/* Some of the open keys, packed for the probe. */
struct subset {
    size_t count;
    uint16_t index[CHUNK];
    struct hash hash[CHUNK];
    bool result[CHUNK];
};

static enum key_state state_of_repeat(const struct view *view)
{
    return view->entry.params.flags & EVB_REFRESH ? RENEWED : NOT_NEW;
}

static void start_over(struct segmented_add *add, const struct view *view)
{
    add->id = view->entry.files.id;
    for (size_t i = 0; i < add->open; i++) {
        evb_key key = add->keys[add->place[i]];
        add->hash[i] = hash_for(&view->table, key);
        add->state[i] = view_lists(view, add->hash[i], key) ? LISTED : NEW_SO_FAR;
        add->next[i] = 0;
    }
}

/* A growing filter's newest segment too, so that repeats ask for no room. */
static unsigned segments_to_check(const struct view *view)
{
    return view->list.count - !view->kind->reserves_room;
}

/* start_over() and check_in_older() in one, while every key is still open. */
static void start_all(struct segmented_add *add, const struct view *view, uint64_t now_ms,
                      bool *present)
{
    add->id = view->entry.files.id;
    check_segments(view, segments_to_check(view), now_ms, add->keys, add->hash, add->count,
                   present);
    uint8_t repeat = state_of_repeat(view);
    for (size_t i = 0; i < add->count; i++) {
        add->state[i] = present[i] ? repeat : NEW_SO_FAR;
        add->next[i] = 0;
    }
    for (size_t i = 0; view->entry.allowed && i < add->count; i++)
        if (view_lists(view, add->hash[i], add->keys[i]))
            add->state[i] = LISTED;
}

/* The keys yet to go through this segment: those that may be new or, for writing, all that need
 * bits. */
static void select_keys(const struct segmented_add *add, const struct segment *segment,
                        bool writing, struct subset *subset)
{
    size_t count = 0;
    for (size_t i = 0; i < add->open; i++) {
        subset->index[count] = (uint16_t)i;
        subset->hash[count] = add->hash[i];
        count += (writing ? add->state[i] != NOT_NEW : add->state[i] == NEW_SO_FAR) &
                 (add->next[i] <= segment->fixed.ordinal);
    }
    subset->count = count;
}

static void check_in_older(struct segmented_add *add, const struct view *view, uint64_t now_ms,
                           struct subset *subset)
{
    for (unsigned index = segments_to_check(view); index-- > 0;) {
        select_keys(add, view->segments[index], false, subset);
        if (!subset->count || !segment_live(view, index, now_ms))
            continue;
        segment_check(view->segments[index], NULL, subset->hash, subset->count, subset->result);
        for (size_t i = 0; i < subset->count; i++)
            if (subset->result[i])
                add->state[subset->index[i]] = state_of_repeat(view);
    }
}

/* The second segment that it asks for must do, even if making each outlasts its step. */
static bool needs_next_step(const struct segmented_add *add, const struct view *view,
                            uint64_t now_ms)
{
    return view->kind->step_is_over(&view->list, now_ms) &&
           (add->requests < 2 || view->kind->step_is_over(&view->list, add->asked_ms));
}

/* Returns whether some keys must wait for the next segment. */
static bool write_to_newest(struct segmented_add *add, const struct view *view, uint64_t now_ms,
                            struct subset *subset)
{
    struct segment *newest = view->newest;
    bool reserves = view->kind->reserves_room;
    select_keys(add, newest, true, subset);
    size_t count = subset->count;
    if (kind_has_ttl(view->kind) && !add->failure && needs_next_step(add, view, now_ms))
        count = 0;
    if (count && reserves)
        count = reserve_room(newest, count, add->failure);
    if (!count)
        return subset->count;
    uint64_t placed = segment_add(newest, NULL, subset->hash, count, subset->result);
    uint64_t renewed = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t *state = &add->state[subset->index[i]];
        add->next[subset->index[i]] = newest->fixed.ordinal + 1;
        renewed += subset->result[i] && *state == RENEWED;
        if (*state == NEW_SO_FAR && !subset->result[i])
            *state = state_of_repeat(view);
    }
    if (reserves && placed < count)
        return_room(newest, count - placed);
    if (renewed && !reserves)
        word_add(&newest->header->renewed, renewed);
    if (view->kind->removes)
        header_add_count(newest->header, this_thread->stripe, count);
    return count < subset->count;
}

static void keep_open(struct segmented_add *add, size_t from, size_t to)
{
    add->place[to] = add->place[from];
    add->hash[to] = add->hash[from];
    add->state[to] = add->state[from];
    add->next[to] = add->next[from];
}

/* Closes the keys that are through with this view, which was still current after their writes. */
static void finish_keys(struct segmented_add *add, const struct view *view)
{
    size_t kept = 0;
    uint64_t winners = 0;
    for (size_t i = 0; i < add->open; i++) {
        enum key_state state = add->state[i];
        bool through = state == NOT_NEW || add->next[i] > view->entry.files.last;
        if (through && state != LISTED) {
            add->is_new[add->place[i]] = state == NEW_SO_FAR;
            winners += state == NEW_SO_FAR;
        } else {
            keep_open(add, i, kept++);
        }
    }
    add->open = kept;
    if (winners && !view->kind->removes)
        header_add_count(view->newest->header, this_thread->stripe, winners);
}

static int take_off(struct filter *filter, const struct view *view, const evb_key *keys,
                    size_t count, bool *changed)
{
    int code = allow_take_off(filter->directory, view, keys, count, changed);
    uint64_t winners = 0;
    for (size_t i = 0; !code && i < count; i++)
        winners += changed[i];
    word_add(&view->newest->header->uneven, winners); /* they may have been counted before */
    if (!view->kind->removes)
        header_add_count(view->newest->header, this_thread->stripe, winners);
    return code;
}

/* Only listed keys are open, and their bits are set. They stay open if the files were swapped. */
__attribute__((noinline)) static int unlist(struct segmented_add *add, const struct view *view)
{
    evb_key keys[CHUNK];
    bool changed[CHUNK];
    for (size_t i = 0; i < add->open; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a bare hash is never listed */
        keys[i] = add->keys[add->place[i]];
    int code = take_off(add->filter, view, keys, add->open, changed);
    if (code)
        return code == SWAPPED ? 0 : code;
    for (size_t i = 0; i < add->open; i++)
        add->is_new[add->place[i]] = changed[i];
    add->open = 0;
    return 0;
}

/* In place of unlist(), unless memory is short. Keys stay open while earlier ones must go first. */
static bool leave_waiting(struct segmented_add *add, struct view *view)
{
    struct unlisting *waiting = add->waiting;
    if (!waiting)
        return false;
    if (!waiting->view) {
        waiting->keys = calloc(waiting->most, sizeof *waiting->keys);
        waiting->is_new = calloc(waiting->most, sizeof *waiting->is_new);
        waiting->changed = calloc(waiting->most, sizeof *waiting->changed);
        view_hold(waiting->view = view);
    }
    waiting->outdated = waiting->view->newest != view->newest;
    if (waiting->outdated)
        return true;
    if (!waiting->keys || !waiting->is_new || !waiting->changed)
        return false;
    for (size_t i = 0; i < add->open; i++, waiting->count++) {
        waiting->keys[waiting->count] = add->keys[add->place[i]];
        waiting->is_new[waiting->count] = add->is_new + add->place[i];
    }
    add->open = 0;
    return true;
}

/* Keys that were written may have won, and nobody else will be told so; they must go on. */
static void drop_unwritten(struct segmented_add *add)
{
    size_t kept = 0;
    for (size_t i = 0; i < add->open; i++)
        if (add->next[i])
            keep_open(add, i, kept++);
    add->open = kept;
}

/* Out of line, as is unlist(), so that its arrays are off the stack while a segment is made. */
__attribute__((noinline)) static bool check_and_write(struct segmented_add *add,
                                                      const struct view *view, uint64_t now_ms)
{
    struct subset subset;
    bool swapped = add->id != view->entry.files.id;
    if (swapped && add->open == add->count) {
        start_all(add, view, now_ms, subset.result);
    } else {
        if (swapped)
            start_over(add, view);
        check_in_older(add, view, now_ms, &subset);
    }
    return write_to_newest(add, view, now_ms, &subset);
}

static int add_round(struct segmented_add *add)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(add->filter, true, &view, &now_ms);
    if (code)
        return code;
    if (!add->keys && add->id != view->entry.files.id) {
        filter_leave();
        return fail_swapped_during_load();
    }
    bool needs_segment = check_and_write(add, view, now_ms);
    bool current = view_current(view);
    if (current)
        finish_keys(add, view);
    if (!current || !add->open) {
        filter_leave();
        return 0;
    }
    view_hold(view);
    filter_leave();
    bool entered = gate_enter(&add->filter->changing);
    if (!view_current(view)) {
        code = 0; /* another thread has done it */
    } else if (needs_segment) {
        add->requests++;
        add->asked_ms = now_ms;
        add->failure = append_segment(add->filter->directory, view, now_ms);
        if (add->failure)
            drop_unwritten(add);
    } else if (!leave_waiting(add, view)) {
        code = unlist(add, view);
    }
    gate_leave(&add->filter->changing, entered);
    view_release(view);
    return code;
}

/* Field by field, as it is too large to clear for a single key. */
static void begin(struct segmented_add *add, struct filter *filter, const evb_key *keys,
                  size_t count, bool *is_new, struct unlisting *waiting)
{
    add->filter = filter;
    add->waiting = waiting;
    add->keys = keys;
    add->count = add->open = count;
    add->is_new = is_new;
    add->id = add->asked_ms = add->requests = 0;
    add->failure = 0;
    for (size_t i = 0; i < count; i++)
        add->place[i] = (uint16_t)i;
}

/* Stops early if keys that wait must be settled first. */
static int go_on(struct segmented_add *add)
{
    int code = 0;
    while (!code && add->open && !(add->waiting && add->waiting->outdated))
        code = add_round(add);
    return code;
}

static int conclude(const struct segmented_add *add, int code)
{
    /* The later segments cannot be read. Those that won so far are told, or they would be lost. */
    for (size_t i = 0; code != EVB_DROPPED && add->id && i < add->open; i++)
        add->is_new[add->place[i]] = add->state[i] == NEW_SO_FAR && add->next[i];
    return code ? code : add->failure;
}

static int run_rounds(struct segmented_add *add)
{
    memset(add->is_new, 0, add->count);
    int code = go_on(add);
    while (!code && add->open && !(code = unlisting_settle(add->filter, add->waiting)))
        code = go_on(add);
    return conclude(add, code);
}

/* For waiting keys whose files were swapped. Out of line, to keep its array off the stack. */
__attribute__((noinline)) static int add_again(struct filter *filter, struct unlisting *waiting)
{
    int code = 0;
    for (size_t done = 0; !code && done < waiting->count; done += CHUNK) {
        struct segmented_add add;
        begin(&add, filter, waiting->keys + done, chunk_size(waiting->count - done),
              waiting->changed + done, NULL);
        code = conclude(&add, go_on(&add));
    }
    return code;
}

int add_segmented(struct filter *filter, const evb_key *keys, size_t count, bool *is_new,
                  struct unlisting *waiting)
{
    struct segmented_add add;
    begin(&add, filter, keys, count, is_new, waiting);
    return run_rounds(&add);
}

int unlisting_settle(struct filter *filter, struct unlisting *waiting)
{
    size_t count = waiting->count;
    int code = count ? take_off(filter, waiting->view, waiting->keys, count, waiting->changed) : 0;
    if (code == SWAPPED)
        code = add_again(filter, waiting);
    for (size_t i = 0; i < count; i++)
        *waiting->is_new[i] = waiting->changed[i];
    view_release(waiting->view);
    free(waiting->keys);
    free((void *)waiting->is_new);
    free(waiting->changed);
    size_t most = waiting->most;
    memset(waiting, 0, sizeof *waiting);
    waiting->most = most;
    return code;
}

int add_segmented_after(struct filter *filter, const struct view *view, const evb_key *keys,
                        size_t count, bool *is_new, struct unlisting *waiting)
{
    struct segmented_add add;
    begin(&add, filter, keys, count, is_new, waiting);
    start_over(&add, view);
    for (size_t i = 0; i < count; i++) {
        if (add.state[i] != LISTED && !is_new[i])
            add.state[i] = state_of_repeat(view);
        add.next[i] = view->entry.files.last + 1;
    }
    filter_leave();
    return run_rounds(&add);
}

int add_segmented_hashes(struct filter *filter, uint64_t id, uint64_t next,
                         const struct hash *hashes, size_t count)
{
    struct segmented_add add;
    bool is_new[CHUNK];
    begin(&add, filter, NULL, count, is_new, NULL);
    add.id = id;
    for (size_t i = 0; i < count; i++) {
        add.hash[i] = hashes[i];
        add.state[i] = NEW_SO_FAR;
        add.next[i] = next;
    }
    return run_rounds(&add);
}
