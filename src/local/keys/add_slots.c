/*
 * Adding keys to a dynamic filter whose segments or allow-list may change meanwhile.
 *
 * The revision is compared after every key. If it moved, that key is never added again, since it
 * would count twice; a winner only looks in the later segments. If the files were swapped, it
 * starts over. Allow-listed keys wait until the end of the call, so that one commit takes them all
 * off.
 */
#include <stdlib.h>
#include <string.h>

#include "layout/hash.h"
#include "local/keys/keys.h"
#include "local/keys/slot_calls.h"

#define OUT_OF_LINE static __attribute__((noinline))

struct listed {
    evb_key key;
    size_t index;
};

struct adding {
    struct filter *filter;
    struct additions given;
    size_t done;
    bool other_kind; /* a swap has ended this filter's being dynamic */
    /* Not 0 if the keys are listed ones, which are all to be written to these files. */
    uint64_t only_id;

    /* The key at `done` has been added, but to a view that was then found to be outdated. */
    struct {
        uint64_t id; /* of the files; 0 if there is no such key */
        uint64_t next;
        bool won;
    } pending;

    uint64_t id;              /* of the files that the next two are about */
    struct requests requests; /* since the last key was added */
    bool tidied;

    struct listed *listed;
    size_t listed_count;
    uint64_t listed_id;
};

enum need {
    NOTHING,
    NEXT_SEGMENT,
    TIDYING,
    MEMORY
};

static void close_key(struct adding *add, bool is_new)
{
    if (add->given.is_new)
        add->given.is_new[add->done] = is_new;
    add->done++;
}

OUT_OF_LINE void look_in_later_segments(struct adding *add, const struct view *view,
                                        uint64_t now_ms)
{
    if (add->pending.id != view->entry.files.id) {
        add->pending.id = 0;
        return;
    }
    evb_key key = add->given.keys[add->done];
    struct query query = {key, hash_for(&view->table, key), now_ms};
    for (unsigned i = 0; add->pending.won && i < view->list.count; i++)
        add->pending.won = view->segments[i]->fixed.ordinal < add->pending.next ||
                           !segment_holds(view->segments[i], &query);
    add->pending.id = 0;
    close_key(add, add->pending.won);
}

static void forget_requests(struct adding *add, const struct view *view)
{
    add->id = view->entry.files.id;
    add->requests = (struct requests){0};
    add->tidied = false;
}

/* Returns false if it had to stop. */
static bool write_run(struct adding *add, const struct view *view, struct slot_call *call,
                      struct key_batch *batch)
{
    bool unwanted[CHUNK];
    bool *is_new = add->given.is_new ? add->given.is_new + add->done : unwanted;
    size_t added = view->newest->probe->rules->add(call, batch, is_new);
    if (added)
        forget_requests(add, view);
    if (call->outdated) {
        added--;
        add->pending.id = view->entry.files.id;
        add->pending.next = view->entry.files.last + 1;
        add->pending.won = is_new[added];
        is_new[added] = false;
    }
    add->done += added;
    return added == batch->count;
}

static bool set_aside(struct adding *add, const struct view *view)
{
    size_t count = add->listed_count;
    if (!(count & (count - 1))) { /* doubles at each power of two */
        struct listed *more = realloc(add->listed, (count ? 2 * count : 1) * sizeof *more);
        if (!more)
            return false;
        add->listed = more;
    }
    add->listed_id = count ? add->listed_id : view->entry.files.id;
    add->listed[add->listed_count++] = (struct listed){add->given.keys[add->done], add->done};
    close_key(add, false);
    return true;
}

static enum need after_stop(const struct slot_call *call)
{
    return call->outdated ? NOTHING : NEXT_SEGMENT;
}

OUT_OF_LINE enum need write_around_listed(struct adding *add, const struct view *view,
                                          struct slot_call *call, struct key_batch *batch)
{
    batch_hash(&view->table, batch);
    for (size_t start = 0, end = 0; start < batch->count; start = ++end) {
        while (end < batch->count && !view_lists(view, batch->hashes[end], batch->keys[end]))
            end++;
        struct key_batch run = {NULL, batch->hashes + start, end - start, .hashed = true};
        if (!write_run(add, view, call, &run))
            return after_stop(call);
        if (end < batch->count && !set_aside(add, view))
            return MEMORY;
    }
    return NOTHING;
}

static enum need write_chunk(struct adding *add, const struct view *view, uint64_t now_ms)
{
    struct slot_call call;
    bool timed = kind_has_ttl(view->kind);
    if (add->id != view->entry.files.id)
        forget_requests(add, view);
    if (needs_next_step(&view->list, add->requests, now_ms))
        return NEXT_SEGMENT;
    begin_slot_call(&call, view, now_ms);
    if (timed && announce_deadline(&call, view, now_ms) && !add->tidied &&
        needs_tidying(view, now_ms))
        return TIDYING;
    if (timed && !view_current(view))
        return NOTHING;
    call.changes_repeats =
        add->only_id || (timed ? view->entry.params.flags & EVB_REFRESH : !add->given.if_absent);

    struct hash hashes[CHUNK];
    struct key_batch batch = {add->given.keys + add->done, hashes,
                              .count = chunk_size(add->given.count - add->done)};
    start_slot_reads(view, &batch);
    enum need need = NOTHING;
    if (view->entry.allowed && !add->only_id)
        need = write_around_listed(add, view, &call, &batch);
    else if (!write_run(add, view, &call, &batch))
        need = after_stop(&call);
    end_slot_call(&call, view);
    return need;
}

/* Releases the view. Tidying can wait for the next time step, so its failure fails no add. */
OUT_OF_LINE int change_filter(struct adding *add, struct view *view, enum need need,
                              uint64_t now_ms)
{
    struct filter *filter = add->filter;
    int code = need == MEMORY ? fail_memory() : 0;
    bool entered = gate_enter(&filter->changing);
    if (need == NEXT_SEGMENT && view_current(view)) {
        add->requests = (struct requests){add->requests.count + 1, now_ms};
        code = append_segment(filter->directory, view, &view->entry.params, filter->guard, now_ms);
    } else if (need == TIDYING && view_current(view)) {
        add->tidied = true;
        (void)tidy_segments(filter, view, now_ms);
    }
    gate_leave(&filter->changing, entered);
    view_release(view);
    return code;
}

static int add_round(struct adding *add)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(add->filter, true, &view, &now_ms);
    if (code)
        return code;
    enum need need = NOTHING;
    if (add->only_id && add->only_id != view->entry.files.id)
        code = SWAPPED;
    else if (add->pending.id)
        look_in_later_segments(add, view, now_ms);
    else if (kind_is_dynamic(view->kind))
        need = write_chunk(add, view, now_ms);
    else
        add->other_kind = true;
    if (need != NOTHING)
        view_hold(view);
    filter_leave();
    return need == NOTHING ? code : change_filter(add, view, need, now_ms);
}

/* Its arrays are off the stack by the time that listed keys start another call. */
OUT_OF_LINE int add_all(struct adding *add)
{
    int code = 0;
    while (!code && add->done < add->given.count && !add->other_kind)
        code = add_round(add);
    /* The later segments cannot be read. A key that won so far is told, or it would be lost. */
    if (code && code != EVB_DROPPED && add->pending.id)
        close_key(add, add->pending.won);
    return code;
}

static int compare_keys(evb_key one, evb_key other)
{
    if (one.size != other.size)
        return one.size < other.size ? -1 : 1;
    return one.size ? memcmp(one.data, other.data, one.size) : 0;
}

static int compare_listed(const void *first, const void *second)
{
    const struct listed *one = first;
    const struct listed *other = second;
    int order = compare_keys(one->key, other->key);
    return order ? order : one->index < other->index ? -1 : 1;
}

/* So that a key which is added only if it is absent counts once. */
static void drop_repeats(struct adding *add)
{
    qsort(add->listed, add->listed_count, sizeof *add->listed, compare_listed);
    size_t kept = 1;
    for (size_t i = 1; i < add->listed_count; i++)
        if (compare_keys(add->listed[i].key, add->listed[kept - 1].key) != 0)
            add->listed[kept++] = add->listed[i];
    add->listed_count = kept;
}

/* A match may be another key's, so each is counted or renewed. Whoever takes it off the list wins.
 */
static int write_and_take_off(const struct adding *add, struct additions listed)
{
    struct filter *filter = add->filter;
    struct adding writing = {
        filter, {.keys = listed.keys, .count = listed.count}, .only_id = add->listed_id};
    struct view *view = NULL;
    int code = add_all(&writing);
    if (!code)
        code = filter_hold(filter, true, &view);
    if (!code)
        code =
            view->entry.files.id == add->listed_id
                ? allow_take_off(filter->directory, view, listed.keys, listed.count, listed.is_new)
                : SWAPPED;
    view_release(view);
    return code == SWAPPED ? add_anew(filter, listed) : filter_failure(filter, code);
}

/* Also after a failure, as these keys came before it. */
OUT_OF_LINE int add_listed(struct adding *add, int code)
{
    struct saved_error failure = save_error(code);
    if (add->given.if_absent)
        drop_repeats(add);
    size_t count = add->listed_count;
    evb_key *keys = calloc(count, sizeof *keys);
    bool *won = calloc(count, sizeof *won);
    for (size_t i = 0; keys && i < count; i++)
        keys[i] = add->listed[i].key;
    code = keys && won
               ? write_and_take_off(
                     add, (struct additions){keys, count, won, .if_absent = add->given.if_absent})
               : filter_failure(add->filter, fail_memory());
    for (size_t i = 0; won && add->given.is_new && i < count; i++)
        add->given.is_new[add->listed[i].index] = won[i];
    free(won);
    free(keys);
    free(add->listed);
    return failure.code ? restore_error(&failure) : code;
}

int add_to_slots(struct filter *filter, struct additions given, size_t *done)
{
    struct adding add = {.filter = filter, .given = given};
    int code = filter_failure(filter, add_all(&add));
    *done = add.done;
    return add.listed ? add_listed(&add, code) : code;
}
