#include "model.h"

#include "history.h"
#include "support/clock.h"
#include "support/support.h"

enum {
    MAX_RUNNING = 4
};

/* It declares `key`. NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_KEYS(key, set)                                                                         \
    for (unsigned key = 0; (key) < KEYS; (key)++)                                                  \
        if ((set) >> (key)&1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Something that is surely there before one time, and surely gone from another. */
struct life {
    int64_t sure_until, possible_until;
};

struct key {
    struct life life;
    struct range copies; /* in a counting filter */
    unsigned ended_tick; /* when it was last swapped out, listed or removed */
    unsigned won_tick;   /* when the last winner began */
    int64_t won_ms;
};

/* One change to the count. A count reads each at a moment of its own. */
struct tally {
    struct range amount;
    struct life life;
};

static struct {
    bool counting, refresh;
    int64_t ttl_ms;
    unsigned tick;
    struct key keys[KEYS];
    unsigned surely_listed, maybe_listed;
    unsigned owed; /* keys that were absent when the running adds began, and have no winner yet */
    struct call *running[MAX_RUNNING];
    int running_count;
    struct tally tallies[MAX_TALLIES];
    int tally_count;
} model;

void model_reset(const evb_options *options)
{
    memset(&model, 0, sizeof model);
    model.counting = options->kind == EVB_COUNTING;
    model.refresh = options->flags & EVB_REFRESH;
    model.ttl_ms = (int64_t)options->ttl_ms;
    forget_history();
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Of what was added by a call that began then and ends now. */
static struct life life_from(int64_t start_ms)
{
    if (!model.ttl_ms)
        return (struct life){INT64_MAX, INT64_MAX};
    return (struct life){start_ms + model.ttl_ms, clock_ms() + model.ttl_ms * 3 / 2};
}

static unsigned running_keys(enum verb verb)
{
    unsigned keys = 0;
    for (int i = 0; i < model.running_count; i++)
        keys |= model.running[i]->verb == verb ? model.running[i]->keys : 0;
    return keys;
}

static unsigned being_added(void)
{
    return running_keys(ADD) | running_keys(LOAD);
}

static unsigned live_keys(void)
{
    unsigned live = 0;
    FOR_KEYS(key, ~model.maybe_listed)
    if (model.counting ? model.keys[key].copies.least > 0
                       : clock_ms() < model.keys[key].life.sure_until)
        live |= 1U << key;
    return live;
}

static unsigned possible_keys(void)
{
    unsigned possible = being_added();
    FOR_KEYS(key, ~model.surely_listed)
    if (model.counting ? model.keys[key].copies.most > 0
                       : clock_ms() < model.keys[key].life.possible_until)
        possible |= 1U << key;
    return possible;
}

static struct range amount_now(const struct tally *tally)
{
    if (clock_ms() >= tally->life.possible_until)
        return (struct range){0, 0};
    if (clock_ms() >= tally->life.sure_until)
        return (struct range){smaller(tally->amount.least, 0), larger(tally->amount.most, 0)};
    return tally->amount;
}

/* After every change: a running call may answer from any state that it overlaps. */
static void observe(void)
{
    for (int i = 0; i < model.running_count; i++) {
        struct call *call = model.running[i];
        call->always_live &= live_keys();
        call->ever_possible |= possible_keys();
        int64_t count = 0;
        for (int t = 0; call->verb == COUNT && t < model.tally_count; t++) {
            struct range now = amount_now(&model.tallies[t]);
            call->seen[t].least = smaller(call->seen[t].least, now.least);
            call->seen[t].most = larger(call->seen[t].most, now.most);
            count += now.least;
        }
        call->lowest_count = smaller(call->lowest_count, count);
    }
}

static int new_tally(struct range amount, struct life life)
{
    REQUIRE(model.tally_count < MAX_TALLIES, "too many changes to the count");
    model.tallies[model.tally_count] = (struct tally){amount, life};
    return model.tally_count++;
}

static void end_lives(unsigned keys)
{
    model.tick++;
    FOR_KEYS(key, keys)
    model.keys[key].ended_tick = model.tick;
}

static void begin_change(struct call *call)
{
    bool removing = call->verb == REMOVE;
    FOR_KEYS(key, call->keys)
    {
        struct range amount = removing ? (struct range){-1, 0} : (struct range){0, 1};
        call->tally[key] = new_tally(amount, (struct life){0, INT64_MAX});
        model.keys[key].copies.least += amount.least;
        model.keys[key].copies.most += amount.most;
    }
    if (removing)
        return;
    if (call->verb == ADD)
        model.owed |= call->keys & ~possible_keys();
    else
        model.owed &= ~call->keys; /* a loader does not say who won */
    model.surely_listed &= ~call->keys;
}

void model_begin(struct call *call)
{
    *call = (struct call){.verb = call->verb,
                          .keys = call->keys,
                          .start_ms = clock_ms(),
                          .start_tick = ++model.tick,
                          .always_live = live_keys(),
                          .lowest_count = INT64_MAX};
    for (int t = 0; t < model.tally_count; t++)
        call->seen[t] = amount_now(&model.tallies[t]);
    if (call->verb != CHECK && call->verb != COUNT)
        begin_change(call);
    REQUIRE(model.running_count < MAX_RUNNING, "too many calls at once");
    model.running[model.running_count++] = call;
    observe();
}

static void end_check(const struct call *call)
{
    FOR_KEYS(key, call->keys & ~call->answers)
    EXPECT(!(call->always_live >> key & 1), "key %u is absent, though live all along", key);
    FOR_KEYS(key, call->answers)
    EXPECT(call->ever_possible >> key & 1, "key %u is present, though gone all along", key);
}

static void end_count(const struct call *call)
{
    struct range sum = {0, 0};
    for (int t = 0; t < model.tally_count; t++) {
        sum.least += call->seen[t].least;
        sum.most += call->seen[t].most;
    }
    if (!model.counting) /* a segment's count only rises, so a slow reading loses nothing */
        sum.least = call->lowest_count;
    int64_t count = (int64_t)call->count;
    EXPECT(count >= larger(sum.least, 0) && count <= sum.most,
           "the count is %" PRId64 ", not from %" PRId64 " to %" PRId64, count, sum.least,
           sum.most);
}

/* Between two winners the key must have had the chance to go. */
static void judge_winner(const struct call *call, unsigned index)
{
    struct key *key = &model.keys[index];
    EXPECT(!(call->always_live >> index & 1), "key %u is new, though live all along", index);
    EXPECT(!key->won_tick || running_keys(REMOVE) >> index & 1 ||
               key->ended_tick > smaller(key->won_tick, call->start_tick) ||
               clock_ms() >= life_from(smaller(key->won_ms, call->start_ms)).sure_until,
           "key %u has a second winner", index);
    key->won_tick = call->start_tick;
    key->won_ms = call->start_ms;
}

static void end_add(const struct call *call)
{
    EXPECT(!call->dropped || call->swapped, "a load failed, though nothing was swapped");
    struct life life = life_from(call->start_ms);
    FOR_KEYS(index, call->keys)
    {
        struct key *key = &model.keys[index];
        bool won = call->answers >> index & 1;
        bool stands = !call->dropped && !(call->replaced >> index & 1);
        if (won)
            judge_winner(call, index);
        if (stands && (won || model.refresh || !model.ttl_ms))
            key->life.sure_until = larger(key->life.sure_until, life.sure_until);
        key->life.possible_until = life.possible_until;
        key->copies.least += stands;
        bool counts = won || model.counting;
        model.tallies[call->tally[index]] =
            (struct tally){{counts && stands, counts || call->verb == LOAD}, life};
    }
    if (!call->dropped)
        model.maybe_listed &= ~call->keys | call->listed;
    model.owed &= ~call->answers;
    /* With refresh, a loser's renewal may reach a new time step before the winner does. */
    for (int i = 0; model.refresh && i < model.running_count; i++) {
        const struct call *rival = model.running[i];
        if (rival->verb == ADD && clock_ms() > smaller(rival->start_ms, call->start_ms))
            model.owed &= ~(call->keys & rival->keys);
    }
    FOR_KEYS(key, model.owed)
    EXPECT(being_added() >> key & 1, "key %u was absent, and nobody was told \"new\"", key);
}

static void end_remove(const struct call *call)
{
    FOR_KEYS(key, call->keys)
    {
        bool removed = call->answers >> key & 1;
        if (call->swapped)
            continue;
        EXPECT(removed || call->listed >> key & 1, "key %u was there, and is not removed", key);
        model.keys[key].copies.least += !removed;
        model.keys[key].copies.most -= removed;
        model.tallies[call->tally[key]] = (struct tally){{-removed, -removed}, life_from(0)};
    }
    end_lives(call->keys);
}

void model_end(struct call *call)
{
    for (int i = 0; i < model.running_count; i++)
        if (model.running[i] == call)
            model.running[i] = model.running[--model.running_count];
    static void (*const judges[])(const struct call *) = {[CHECK] = end_check,
                                                          [ADD] = end_add,
                                                          [LOAD] = end_add,
                                                          [REMOVE] = end_remove,
                                                          [COUNT] = end_count};
    judges[call->verb](call);
    observe();
}

unsigned model_removable(void)
{
    return live_keys() & ~running_keys(REMOVE);
}

int64_t model_next_deadline(void)
{
    int64_t next = INT64_MAX;
    FOR_KEYS(key, live_keys())
    if (model.keys[key].life.sure_until > clock_ms() + 1)
        next = smaller(next, model.keys[key].life.sure_until);
    return next == INT64_MAX ? 0 : next - 1;
}

void model_time_passed(void)
{
    observe();
}

void model_listed(unsigned keys)
{
    model.maybe_listed |= keys;
    model.surely_listed |= keys & ~being_added();
    for (int i = 0; i < model.running_count; i++)
        model.running[i]->listed |= keys;
    end_lives(keys);
    observe();
}

void model_unlisted(unsigned keys)
{
    model.owed &= ~(keys & model.maybe_listed); /* this took the place of the winner */
    model.maybe_listed &= ~keys;
    model.surely_listed &= ~keys;
    observe();
}

void model_filled(uint64_t added, uint64_t won, bool among_words)
{
    int64_t amount = (int64_t)(model.counting ? added : won);
    new_tally((struct range){amount, amount}, life_from(clock_ms()));
    if (among_words) /* one of these may set the deciding bit */
        model.owed = 0;
    observe();
}

/* A running call's changes may go to the old files or the new. */
static void carry_over(struct call *call, unsigned old_keys)
{
    call->swapped = true;
    if (call->verb == CHECK || call->verb == COUNT)
        return;
    /* An add that the old files do not show yet was overtaken, and must be repeated. */
    call->replaced |= clock_ms() < life_from(call->start_ms).sure_until ? old_keys : ALL_KEYS;
    call->replaced |= call->listed;
    FOR_KEYS(key, call->keys)
    {
        struct tally *tally = &model.tallies[call->tally[key]];
        tally->life.possible_until = INT64_MAX;
        model.keys[key].copies.least += tally->amount.least;
        model.keys[key].copies.most += tally->amount.most;
    }
}

void model_swapped(unsigned keys, unsigned old_keys)
{
    for (int t = 0; t < model.tally_count; t++)
        model.tallies[t].life = (struct life){0, 0};
    FOR_KEYS(key, ALL_KEYS)
    {
        bool held = keys >> key & 1;
        model.keys[key].life = held ? life_from(clock_ms()) : (struct life){0, 0};
        model.keys[key].copies = (struct range){held, held};
        new_tally(model.keys[key].copies, model.keys[key].life);
    }
    for (int i = 0; i < model.running_count; i++)
        carry_over(model.running[i], old_keys);
    model.surely_listed = model.maybe_listed = 0;
    model.owed &= ~keys;
    end_lives(ALL_KEYS);
    observe();
}
