/*
 * The rule of a local filter, with the entry in the place of its revision. A key is checked in the
 * older segments and written to the newest; then the entry is read again. If it has later segments,
 * a key that has won so far does the same over those only. If the filter was replaced, all start
 * over. Segments are told apart by their ids, as a failover can take the entry back.
 */
#include "redis/store/segmented.h"

#include <stdlib.h>
#include <string.h>

#include "redis/store/bitfield.h"
#include "redis/store/shards.h"

enum {
    MOST_KEYS = 8192,   /* between two reads of the entry */
    MOST_TAKEOVERS = 3, /* writers that wait for a slow replica would oust each other for ever */
    SPARE_BATCHES = 4   /* with room for fewer, repeats must not hold any, even for a moment */
};

struct open_key {
    size_t place;     /* in the caller's arrays */
    uint64_t through; /* the id of the last segment that it is done with, or 0 */
    enum key_state state;
};

struct work {
    struct redis_view *view;
    const evb_key *keys;
    bool *answers;
    _Atomic uint64_t *room_left;
    struct placement head; /* of the filter that the open keys are in */
    struct requests requests;
    unsigned takeovers;         /* of those requests, by other writers */
    struct saved_error failure; /* after it, only keys that have begun go on */
    size_t open;
    struct open_key *open_keys;
    /* Some of them, packed for one batch of commands. */
    size_t chosen;
    struct open_key **chosen_keys;
    evb_key *chosen_bytes;
    bool *results;
};

static struct placement newest_of(const struct work *work)
{
    return redis_entry_segment(&work->view->entry, work->view->entry.count - 1);
}

static void start_over_if_replaced(struct work *work)
{
    if (placement_continues(&work->head, &work->view->entry.head))
        return;
    work->head = work->view->entry.head;
    work->requests = (struct requests){0};
    for (size_t i = 0; i < work->open; i++)
        work->open_keys[i] = (struct open_key){work->open_keys[i].place, 0, NEW_SO_FAR};
}

/* The keys yet to go through this segment: those that may be new or, for writing, all that need
 * bits. */
static size_t choose(struct work *work, uint64_t index, bool writing)
{
    work->chosen = 0;
    for (struct open_key *key = work->open_keys; key < work->open_keys + work->open; key++) {
        if ((writing ? key->state == NOT_NEW : key->state != NEW_SO_FAR) ||
            (key->through && redis_entry_find(&work->view->entry, key->through) >= (int)index))
            continue;
        work->chosen_keys[work->chosen] = key;
        work->chosen_bytes[work->chosen++] = work->keys[key->place];
    }
    return work->chosen;
}

static int look_in(struct work *work, uint64_t index, enum key_state if_present)
{
    if (!redis_view_answers(work->view, index) || !choose(work, index, false))
        return 0;
    struct placement segment = redis_entry_segment(&work->view->entry, index);
    int code = bitfield_check(work->view->client, &segment, work->chosen_bytes, work->chosen,
                              work->results);
    for (size_t i = 0; !code && i < work->chosen; i++)
        if (work->results[i])
            work->chosen_keys[i]->state = if_present;
    return code;
}

/* One pass would find every add that finished before the call. The second finds most others. */
static int check_open_keys(struct work *work)
{
    int code = 0;
    for (unsigned pass = 0; !code && pass < 2;) {
        start_over_if_replaced(work);
        for (uint64_t index = work->view->entry.count; !code && index-- > 0;)
            code = look_in(work, index, NOT_NEW);
        if (code == EVB_DAMAGED) {
            code = redis_view_explain_damage(work->view, false);
            continue;
        }
        bool any_absent = false;
        uint64_t newest = newest_of(work).id;
        for (struct open_key *key = work->open_keys; key < work->open_keys + work->open; key++) {
            key->through = newest;
            any_absent |= !(work->answers[key->place] = key->state == NOT_NEW);
        }
        pass += any_absent ? 1 : 2;
        if (!code && pass == 1)
            code = redis_view_renew(work->view);
    }
    return code;
}

/* Takes room for all the chosen keys. Only the first `granted` of them fit. */
static int reserve(struct work *work, size_t *granted)
{
    struct placement newest = newest_of(work);
    uint64_t load = 0;
    int code = shards_add_load(work->view->client, &newest, (int64_t)work->chosen, &load);
    uint64_t before = load - work->chosen;
    uint64_t left = before < newest.shape.room ? newest.shape.room - before : 0;
    *granted = left < work->chosen ? left : work->chosen;
    *work->room_left = left - *granted;
    return code;
}

static int write_chosen(struct work *work, size_t granted, size_t reserved)
{
    struct client *client = work->view->client;
    struct placement newest = newest_of(work);
    uint64_t placed = 0;
    memset(work->results, 0, granted);
    int code = granted ? bitfield_write(client, &newest, work->chosen_bytes, granted, work->results,
                                        &placed)
                       : 0;
    for (size_t i = 0; i < granted; i++) {
        struct open_key *key = work->chosen_keys[i];
        if (!code || work->results[i])
            key->through = newest.id;
        if (!code && !work->results[i] && key->state == NEW_SO_FAR)
            key->state = state_of_repeat(&newest.params);
    }
    /* If this fails, some room stays unused or is used twice: no reason to fail the adds. */
    int64_t change = (int64_t)placed - (int64_t)reserved;
    if (!code && change && is_segmented(&newest) &&
        shards_add_load(client, &newest, change, &(uint64_t){0}) == EVB_DAMAGED)
        return EVB_DAMAGED;
    return code;
}

static int request_segment(struct work *work)
{
    work->requests = (struct requests){work->requests.count + 1, work->view->now_ms};
    int code = growth_append(work->view);
    return code == EVB_BUSY && ++work->takeovers < MOST_TAKEOVERS ? 0 : code;
}

static int check_and_write(struct work *work)
{
    struct shape_list list = redis_entry_shapes(&work->view->entry);
    uint64_t newest = list.count - 1;
    bool reserves = list.kind->reserves_room && !work->failure.code;
    bool step_over =
        !work->failure.code && needs_next_step(&list, work->requests, work->view->now_ms);
    bool nearly_full = reserves && *work->room_left < SPARE_BATCHES * work->open;
    enum key_state repeat = state_of_repeat(&list.params);
    int code = step_over || nearly_full ? look_in(work, newest, step_over ? repeat : NOT_NEW) : 0;
    for (uint64_t index = newest; !code && index-- > 0;)
        code = look_in(work, index, repeat);
    if (code || !choose(work, newest, true))
        return code;
    if (step_over)
        return request_segment(work);
    size_t granted = work->chosen;
    if (reserves && (code = reserve(work, &granted)))
        return code;
    code = write_chosen(work, granted, reserves ? work->chosen : 0);
    /* Keys that were not sought in the newest segment may all be repeats, which need no room. */
    return !code && !granted && nearly_full ? request_segment(work) : code;
}

/* Closes the keys that are through with the entry, which was read after their writes. */
static int finish_keys(struct work *work)
{
    struct placement newest = newest_of(work);
    size_t kept = 0;
    uint64_t winners = 0;
    for (size_t i = 0; i < work->open; i++) {
        struct open_key key = work->open_keys[i];
        if (key.state != NOT_NEW && key.through != newest.id) {
            if (key.through || !work->failure.code)
                work->open_keys[kept++] = key;
        } else if (key.state == NEW_SO_FAR) {
            winners++;
            if (work->answers)
                work->answers[key.place] = true;
        }
    }
    work->open = kept;
    /* Every answer is known by now, so a count that falls short is no reason to fail. */
    int code = winners ? shards_count_in(work->view->client, &newest,
                                         winners % stripe_count(&newest), winners)
                       : 0;
    return code == EVB_DAMAGED ? redis_view_explain_damage(work->view, true) : 0;
}

/* A key that has won so far but cannot finish is told nothing, since another may win it. */
static int fail_unfinished(const struct work *work, int code)
{
    if (code == EVB_DROPPED || code == EVB_DAMAGED)
        return code;
    if (work->failure.code == EVB_OUTCOME_UNKNOWN)
        return restore_error(&work->failure);
    for (size_t i = 0; i < work->open; i++)
        if (work->open_keys[i].through)
            return fail(EVB_OUTCOME_UNKNOWN, "it is unknown whether some adds were new: %s",
                        last_error());
    return code;
}

static int add_open_keys(struct work *work)
{
    work->requests.count = work->takeovers = 0;
    while (work->open) {
        start_over_if_replaced(work);
        int code = check_and_write(work);
        if (code == EVB_DAMAGED)
            code = redis_view_explain_damage(work->view, true);
        if (code && (work->failure.code || code == EVB_DROPPED))
            return fail_unfinished(work, code);
        if (code)
            work->failure = save_error(code);
        if ((code = redis_view_renew(work->view)))
            return fail_unfinished(work, code);
        start_over_if_replaced(work);
        if ((code = finish_keys(work)))
            return code;
    }
    return restore_error(&work->failure);
}

static int in_parts(struct work *work, size_t count, int (*run)(struct work *work))
{
    size_t most = count < MOST_KEYS ? count : MOST_KEYS;
    work->open_keys = malloc(most * sizeof *work->open_keys);
    work->chosen_keys = malloc(most * sizeof(struct open_key *));
    work->chosen_bytes = malloc(most * sizeof *work->chosen_bytes);
    work->results = malloc(most);
    int code = work->open_keys && work->chosen_keys && work->chosen_bytes && work->results
                   ? redis_view_renew(work->view)
                   : fail_memory();
    for (size_t done = 0; !code && done < count; done += most) {
        work->head = work->view->entry.head;
        work->open = count - done < most ? count - done : most;
        for (size_t i = 0; i < work->open; i++)
            work->open_keys[i] = (struct open_key){done + i, 0, NEW_SO_FAR};
        code = run(work);
    }
    free(work->open_keys);
    free((void *)work->chosen_keys);
    free(work->chosen_bytes);
    free(work->results);
    return code;
}

int segmented_add(struct redis_view *view, const evb_key *keys, size_t count, bool *is_new,
                  _Atomic uint64_t *room_left)
{
    struct work work = {view, keys, is_new, .room_left = room_left};
    return in_parts(&work, count, add_open_keys);
}

int segmented_check(struct redis_view *view, const evb_key *keys, size_t count, bool *present)
{
    struct work work = {view, keys, .answers = present};
    return in_parts(&work, count, check_open_keys);
}
