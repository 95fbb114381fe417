/*
 * Adding keys to a filter whose segments or allow-list may change meanwhile.
 *
 * A key is checked in the older segments and written to the newest; then the revision is compared
 * again. If it moved, a winner does the same over the later segments only. (Going through all again
 * gives no winner, and skipping any gives two.) If the files were swapped, every key starts over.
 */
#include <stdlib.h>
#include <string.h>

#include "local/keys/keys.h"

/* The usual batch does not need it, or its arrays must be off the stack while a segment is made. */
#define OUT_OF_LINE static __attribute__((noinline))

/* Room that repeats hold for a moment must not make another writer start the next segment. */
enum {
    SPARE_BATCHES = 64
};

/*
 * Keys of a long batch that have their bits, and wait to be taken off the allow-list together. Each
 * edit is a commit, and has every reader load the list again. Start from zeros but for the first
 * two.
 */
struct unlisting {
    size_t most;
    bool if_absent;
    size_t count;
    evb_key *keys;
    bool **is_new;
    bool *changed;
    struct view *view; /* whose newest segment has them */
    bool outdated;     /* later keys went to another segment, so these should wait no longer */
};

struct adding {
    struct filter *filter;
    struct key_batch batch;
    bool *is_new;
    struct unlisting *waiting; /* NULL if listed keys are taken off at once */
    uint64_t id;               /* of the files that keys are being added to; 0 before the first */
    uint64_t hashed_for;       /* this and the next as in struct additions */
    const struct segment *has_room;
    struct requests requests;
    bool if_absent;
    int failure; /* there is no next segment, so only keys that have begun go on */
    size_t open; /* how many keys are not DONE */
    struct hash hashes[CHUNK];
    bool tracked; /* until then the keys are all at the start, and the arrays below are unset */
    uint8_t state[CHUNK];
    uint64_t next[CHUNK]; /* as in struct progress */
};

/* What the open keys need after a round. */
enum need {
    ANOTHER_ROUND,
    NEXT_SEGMENT,
    UNLISTING
};

/* Field by field, as it is too large to clear for a few keys. */
static void begin(struct adding *add, struct filter *filter, struct additions given,
                  struct unlisting *waiting)
{
    add->filter = filter;
    add->batch = (struct key_batch){given.keys, given.hashes ? given.hashes : add->hashes,
                                    .count = given.count};
    add->hashed_for = given.hashed_for;
    add->has_room = given.has_room;
    add->is_new = given.is_new;
    add->if_absent = given.if_absent;
    add->waiting = waiting;
    add->id = 0;
    add->requests = (struct requests){0};
    add->failure = 0;
    add->open = given.count;
    add->tracked = false;
}

static void track_keys(struct adding *add)
{
    if (add->tracked)
        return;
    add->tracked = true;
    memset(add->state, NEW_SO_FAR, add->batch.count);
    memset(add->next, 0, add->batch.count * sizeof *add->next);
}

static void close_key(struct adding *add, size_t place, bool is_new)
{
    add->is_new[place] = is_new;
    add->state[place] = DONE;
    add->open--;
}

/* For other files. After a failure only keys that had begun went on, and here none has. */
static void start_over(struct adding *add)
{
    add->batch.hashed &= !add->id; /* the first round has judged any hashes that were given */
    add->requests = (struct requests){0};
    for (size_t i = 0; add->tracked && i < add->batch.count; i++) {
        if (add->failure && add->state[i] != DONE)
            close_key(add, i, false);
        add->state[i] = add->state[i] == DONE ? DONE : NEW_SO_FAR;
        add->next[i] = 0;
    }
}

/* Those yet to go through this segment: that may be new or, for writing, all that need bits. */
static struct key_batch *select_keys(struct adding *add, const struct segment *segment,
                                     bool writing, struct batch_part *part)
{
    unsigned wanted = 1 << NEW_SO_FAR | writing << RENEWED | writing << LISTED;
    uint64_t ordinal = segment->fixed.ordinal;
    size_t count = 0;
    for (size_t i = 0, end = add->batch.count; i < end; i++) {
        part->places[count] = (uint16_t)i;
        count += wanted >> add->state[i] & (add->next[i] <= ordinal);
    }
    return part_of(&segment->table, &add->batch, part, count);
}

/* The newest too if repeats would ask for room in it, unless it is the only one and has plenty. */
static unsigned segments_to_check(const struct adding *add, const struct view *view)
{
    const struct segment *newest = view->newest;
    bool plenty =
        !newest->reserves || (!add->id && view->simple && !newest->table.layout->sealed &&
                              word_load(&newest->header->reserved) + add->open * SPARE_BATCHES <=
                                  newest->fixed.shape.room);
    return view->list.count - plenty;
}

/* Returns the keys that need bits in the newest segment. */
static struct key_batch *check_keys(struct adding *add, const struct view *view,
                                    struct batch_part *part)
{
    bool found[CHUNK];
    uint8_t repeat = state_of_repeat(&view->entry.params);
    unsigned count = segments_to_check(add, view);
    if (!add->id) { /* the first round, in which the keys are all alike */
        if (!segments_check(view, count, &add->batch, found))
            return &add->batch;
        track_keys(add);
        for (size_t i = 0, end = add->batch.count; i < end; i++)
            add->state[i] = found[i] ? repeat : NEW_SO_FAR;
    }
    while (add->id && count-- > 0) {
        struct key_batch *asked = select_keys(add, view->segments[count], false, part);
        if (asked->count && segment_live(view, count, asked->now_ms) &&
            segment_check(view->segments[count], asked, found))
            for (size_t i = 0; i < asked->count; i++)
                add->state[part->places[i]] = found[i] ? repeat : NEW_SO_FAR;
    }
    return select_keys(add, view->newest, true, part);
}

OUT_OF_LINE void mark_listed(struct adding *add, const struct view *view)
{
    batch_hash(&view->table, &add->batch);
    for (size_t i = 0; i < add->batch.count; i++)
        if (view_lists(view, add->batch.hashes[i], add->batch.keys[i])) {
            track_keys(add);
            add->state[i] = add->state[i] == DONE ? DONE : LISTED;
        }
}

static void note_outcomes(struct adding *add, const struct view *view, struct key_batch written,
                          const unsigned char *outcomes)
{
    const struct segment *newest = view->newest;
    uint8_t repeat = state_of_repeat(&view->entry.params);
    uint64_t next = newest->fixed.ordinal + 1;
    uint64_t renewed = 0;
    for (size_t i = 0; i < written.count; i++) {
        size_t place = written.places ? written.places[i] : i;
        if (outcomes[i] != NO_ROOM)
            add->next[place] = next;
        if (outcomes[i] == NEW)
            renewed += add->state[place] == RENEWED;
        else if (outcomes[i] == PRESENT && add->state[place] == NEW_SO_FAR)
            add->state[place] = repeat;
    }
    if (renewed && !newest->reserves)
        word_add(&newest->header->renewed, renewed);
}

static size_t finish_keys(struct adding *add, uint64_t last)
{
    size_t winners = 0;
    for (size_t i = 0, end = add->batch.count; i < end; i++) {
        enum key_state state = add->state[i];
        if (state == NOT_NEW || (state < LISTED && add->next[i] > last)) {
            close_key(add, i, state == NEW_SO_FAR);
            winners += state == NEW_SO_FAR;
        }
    }
    return winners;
}

/* Closes the keys that are through with a current view, and returns how many are new. */
OUT_OF_LINE size_t after_writes(struct adding *add, const struct view *view, bool current,
                                const struct key_batch *written, unsigned char *outcomes)
{
    track_keys(add);
    note_outcomes(add, view, *written, outcomes);
    memset(outcomes, false, written->count); /* which may be `is_new` */
    return current ? finish_keys(add, view->entry.files.last) : 0;
}

/* If nothing has come up so far, `outcomes` is `is_new`, and is likely to stand as it is. */
static enum need write_keys(struct adding *add, const struct view *view, struct key_batch *batch,
                            unsigned char *outcomes)
{
    bool starts = add->id != view->entry.files.id;
    add->id = view->entry.files.id;
    struct added added = {.no_room = batch->count};
    if (!needs_next_step(&view->list, add->requests, batch->now_ms) || add->failure)
        added = segment_add(view->newest, batch, add->failure || view->newest == add->has_room,
                            outcomes);
    else
        memset(outcomes, NO_ROOM, batch->count);
    if (starts && view->entry.allowed)
        mark_listed(add, view);
    bool current = view_current(view);
    if (current && !add->tracked && !added.no_room)
        add->open = 0;
    else
        added.new = after_writes(add, view, current, batch, outcomes);
    count_in(view->newest, view->kind->counts_repeats ? batch->count - added.no_room : added.new);
    /* A first round may have left repeats unchecked, and listed keys unwritten. */
    if (!current || starts || !add->open)
        return ANOTHER_ROUND;
    return added.no_room ? NEXT_SEGMENT : UNLISTING;
}

OUT_OF_LINE enum need check_and_write(struct adding *add, const struct view *view)
{
    struct batch_part part;
    unsigned char outcomes[CHUNK];
    if (add->id != view->entry.files.id)
        start_over(add);
    struct key_batch *unwritten = check_keys(add, view, &part);
    return write_keys(add, view, unwritten, add->tracked ? outcomes : (void *)add->is_new);
}

static int take_off(struct filter *filter, const struct view *view, const evb_key *keys,
                    size_t count, bool *changed)
{
    int code = allow_take_off(filter->directory, view, keys, count, changed);
    uint64_t winners = 0;
    for (size_t i = 0; !code && i < count; i++)
        winners += changed[i];
    word_add(&view->newest->header->uneven, winners); /* they may have been counted before */
    count_in(view->newest, view->kind->counts_repeats ? 0 : winners);
    return code;
}

/* Only listed keys are open, and their bits are set. They stay open if the files were swapped. */
OUT_OF_LINE int unlist(struct adding *add, const struct view *view)
{
    evb_key keys[CHUNK];
    bool changed[CHUNK];
    for (size_t i = 0, count = 0; count < add->open; i++)
        if (add->state[i] == LISTED)
            keys[count++] = add->batch.keys[i];
    int code = take_off(add->filter, view, keys, add->open, changed);
    for (size_t i = 0, count = 0; !code && add->open; i++)
        if (add->state[i] == LISTED)
            close_key(add, i, changed[count++]);
    return code == SWAPPED ? 0 : code;
}

/* In place of unlist(), unless memory is short. Keys stay open while earlier ones must go first. */
static bool leave_waiting(struct adding *add, struct view *view)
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
    for (size_t i = 0; add->open; i++)
        if (add->state[i] == LISTED) {
            waiting->keys[waiting->count] = add->batch.keys[i];
            waiting->is_new[waiting->count++] = add->is_new + i;
            close_key(add, i, false);
        }
    return true;
}

/* If that fails, written keys may have won, and nobody else will be told so; they must go on. */
static void ask_for_segment(struct adding *add, const struct view *view)
{
    uint64_t now_ms = add->batch.now_ms;
    add->requests = (struct requests){add->requests.count + 1, now_ms};
    add->failure = append_segment(add->filter->directory, view, &view->entry.params,
                                  add->filter->guard, now_ms);
    for (size_t i = 0; add->failure && i < add->batch.count; i++)
        if (add->state[i] != DONE && !add->next[i])
            close_key(add, i, false);
}

/* Releases the view. */
OUT_OF_LINE int change_filter(struct adding *add, struct view *view, enum need need)
{
    int code = 0;
    bool entered = gate_enter(&add->filter->changing);
    bool current = view_current(view); /* or another thread has done it */
    if (current && need == NEXT_SEGMENT && add->failure)
        code = add->failure; /* it cannot overdraw, and the keys given up must not pass for added */
    else if (current && need == NEXT_SEGMENT)
        ask_for_segment(add, view);
    else if (current && !leave_waiting(add, view))
        code = unlist(add, view);
    gate_leave(&add->filter->changing, entered);
    view_release(view);
    return code;
}

/* Ends the pin. The open keys go to a dynamic filter that was swapped in. */
OUT_OF_LINE int hand_over(struct adding *add, const struct view *view)
{
    bool dynamic = kind_is_dynamic(view->kind);
    add->id = view->entry.files.id; /* after a further swap, the keys are no longer all alike */
    filter_leave();
    if (!dynamic)
        return fail(EVB_UNSUPPORTED, "every add counts in a counting filter, so it cannot add only "
                                     "absent keys; a dynamic filter can");
    if (!add->batch.keys)
        return fail_swapped_during_load();
    track_keys(add);
    start_over(add);
    int code = 0;
    for (size_t i = 0; !code && i < add->batch.count; i++) {
        bool won = false;
        size_t done = 0;
        if (add->state[i] != DONE)
            code = add_to_slots(
                add->filter,
                (struct additions){add->batch.keys + i, 1, &won, .if_absent = add->if_absent},
                &done);
        if (done || won)
            close_key(add, i, won);
    }
    return code;
}

static int add_round(struct adding *add)
{
    struct view *view = NULL;
    int code = filter_enter(add->filter, true, &view, &add->batch.now_ms);
    if (code)
        return code;
    if (kind_is_dynamic(view->kind) || (add->if_absent && view->kind->counts_repeats))
        return hand_over(add, view);
    if (!add->id)
        add->batch.hashed = add->hashed_for == view->entry.files.id;
    bool lost = !add->batch.keys && add->id != view->entry.files.id;
    enum need need = ANOTHER_ROUND;
    if (!add->id && !segments_to_check(add, view))
        need = write_keys(add, view, &add->batch, (void *)add->is_new);
    else if (!lost)
        need = check_and_write(add, view);
    if (need != ANOTHER_ROUND)
        view_hold(view);
    filter_leave();
    if (need == ANOTHER_ROUND)
        return lost ? fail_swapped_during_load() : 0;
    return change_filter(add, view, need);
}

/* Stops early if keys that wait must be settled first. */
OUT_OF_LINE int go_on(struct adding *add)
{
    int code = 0;
    while (!code && add->open && !(add->waiting && add->waiting->outdated))
        code = add_round(add);
    return code;
}

static int conclude(const struct adding *add, int code)
{
    /* The later segments cannot be read. Those that won so far are told, or they would be lost. */
    for (size_t i = 0; code && code != EVB_DROPPED && add->tracked && i < add->batch.count; i++)
        if (add->state[i] == NEW_SO_FAR && add->next[i])
            add->is_new[i] = true;
    return code ? code : add->failure;
}

/* For waiting keys whose files were swapped. */
OUT_OF_LINE int add_again(struct filter *filter, struct unlisting *waiting)
{
    int code = 0;
    for (size_t done = 0; !code && done < waiting->count; done += CHUNK) {
        struct adding add;
        begin(&add, filter,
              (struct additions){waiting->keys + done, chunk_size(waiting->count - done),
                                 waiting->changed + done, .if_absent = waiting->if_absent},
              NULL);
        code = conclude(&add, go_on(&add));
    }
    return code;
}

/* Takes the waiting keys off the list, sets their `is_new`, and frees what it holds. */
OUT_OF_LINE int settle(struct filter *filter, struct unlisting *waiting)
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
    struct unlisting empty = {.most = waiting->most, .if_absent = waiting->if_absent};
    memcpy(waiting, &empty, sizeof empty);
    return code;
}

__attribute__((flatten)) int add_keys(struct filter *filter, struct additions given)
{
    size_t count = given.count;
    struct unlisting waiting = {.most = count, .if_absent = given.if_absent};
    bool unwanted[CHUNK];
    int code = 0;
    for (size_t done = 0; !code && done < count; done += CHUNK) {
        struct adding add;
        struct additions chunk = additions_from(given, done);
        chunk.count = chunk_size(chunk.count);
        chunk.is_new = chunk.is_new ? chunk.is_new : unwanted;
        begin(&add, filter, chunk, count > CHUNK ? &waiting : NULL);
        code = add_round(&add);
        while (!code && add.open)
            code = waiting.outdated ? settle(filter, &waiting) : go_on(&add);
        code = conclude(&add, code);
    }
    if (waiting.view) { /* also after a failure, as those keys came before it */
        struct saved_error failure = save_error(code);
        code = settle(filter, &waiting);
        code = failure.code ? restore_error(&failure) : code;
    }
    return filter_result(filter, code);
}

int add_resumed(struct filter *filter, const struct key_batch *batch, struct progress from,
                bool *is_new)
{
    struct adding add;
    begin(&add, filter, (struct additions){batch->keys, batch->count, is_new, .if_absent = false},
          NULL);
    add.id = from.id;
    add.tracked = add.batch.hashed = from.id;
    for (size_t i = 0; from.id && i < batch->count; i++) {
        add.hashes[i] = batch->hashes[i];
        add.state[i] = from.state;
        add.next[i] = from.next;
    }
    return conclude(&add, go_on(&add));
}
