#include "dynamic_model.h"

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

struct key {
    int least, most;                    /* adds less removes, where those count */
    int64_t sure_until, possible_until; /* elsewhere */
    int64_t reign_until;                /* nobody else is told that it is new */
};

/* A swap starts this again. */
static struct files {
    evb_options options;
    bool counts;
    int count_limit;
    struct key keys[KEYS];
    unsigned surely_listed, maybe_listed;
    unsigned lasting; /* keys that may have a second match or a stuck count, so outlast removes */
    unsigned races;   /* each can put the filter's count off by one */
} files;

static const unsigned *twins;
static struct call *running[MAX_RUNNING];
static int running_count;

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool has(unsigned set, unsigned key)
{
    return set >> key & 1;
}

static unsigned with_twins(unsigned keys)
{
    unsigned all = 0;
    FOR_KEYS(key, keys)
    all |= twins[key];
    return all;
}

static bool is_dynamic(void)
{
    return files.options.kind == EVB_DYNAMIC;
}

static void start_files(const evb_options *options, unsigned count_limit)
{
    files = (struct files){.options = *options, .count_limit = (int)count_limit};
    files.counts = options->kind == EVB_COUNTING || (is_dynamic() && !options->ttl_ms);
    FOR_KEYS(key, ALL_KEYS)
    files.lasting |= twins[key] & ~(1U << key);
}

void model_reset(const evb_options *options, unsigned count_limit, const unsigned *key_twins)
{
    twins = key_twins;
    start_files(options, count_limit);
}

bool model_supports(enum verb verb)
{
    bool counting = files.options.kind == EVB_COUNTING;
    return is_dynamic() || verb == CHECK || verb == ADD || (verb == REMOVE && counting) ||
           (verb == ADD_IF_ABSENT && !counting);
}

static int64_t sure_end(int64_t start_ms)
{
    return files.options.ttl_ms ? start_ms + (int64_t)files.options.ttl_ms : INT64_MAX;
}

/* Of an add that ends now. */
static int64_t latest_end(void)
{
    int64_t ttl_ms = (int64_t)files.options.ttl_ms;
    return !ttl_ms ? INT64_MAX
                   : clock_ms() + (is_dynamic() ? (33 * ttl_ms + 31) / 32 : ttl_ms * 3 / 2);
}

static unsigned adds_of(const struct call *call)
{
    return call->verb == ADD || call->verb == ADD_IF_ABSENT ? call->keys : 0;
}

static unsigned removes_of(const struct call *call)
{
    return call->verb == REMOVE ? call->keys : 0;
}

static unsigned of_others(unsigned (*keys_of)(const struct call *), const struct call *call)
{
    unsigned keys = 0;
    for (int i = 0; i < running_count; i++)
        keys |= running[i] == call ? 0 : keys_of(running[i]);
    return keys;
}

static unsigned live_keys(void)
{
    unsigned live = 0;
    FOR_KEYS(key, ~files.maybe_listed)
    if (files.counts ? files.keys[key].least > 0 : clock_ms() < files.keys[key].sure_until)
        live |= 1U << key;
    return live;
}

static unsigned possible_keys(const struct call *but_for)
{
    unsigned possible = of_others(adds_of, but_for);
    FOR_KEYS(key, ALL_KEYS)
    if (files.counts ? files.keys[key].most > has(adds_of(but_for), key)
                     : clock_ms() < files.keys[key].possible_until)
        possible |= 1U << key;
    /* A call that began before a key was listed may still find a twin that came after. */
    return with_twins(possible) & ~(files.surely_listed & ~but_for->edited);
}

/* After every change: a running call may answer from any state that it overlaps. */
static void observe(void)
{
    for (int i = 0; i < running_count; i++) {
        struct call *call = running[i];
        call->always_live &= live_keys();
        call->ever_possible |= possible_keys(call);
        call->ever_listed |= files.maybe_listed;
        call->added |= of_others(adds_of, call);
        call->removed |= of_others(removes_of, call);
        call->may_refuse |= !model_supports(call->verb);
        FOR_KEYS(key, ALL_KEYS)
        {
            int least = !has(live_keys(), key) ? 0 : files.counts ? files.keys[key].least : 1;
            int most = !files.counts ? 1 : has(files.lasting, key) ? INT_MAX : files.keys[key].most;
            call->fewest[key] = least < call->fewest[key] ? least : call->fewest[key];
            call->most[key] = (int)larger(most, call->most[key]);
        }
    }
}

static void raise_most(unsigned keys)
{
    FOR_KEYS(key, keys)
    if (++files.keys[key].most > files.count_limit)
        files.lasting |= 1U << key;
}

/* The one exception: with a TTL, a remove can take a twin. */
static unsigned taken_by(unsigned removed)
{
    return files.counts ? removed : with_twins(removed);
}

static void end_promises(unsigned removed)
{
    FOR_KEYS(key, taken_by(removed))
    files.keys[key].sure_until = files.keys[key].reign_until = 0;
}

void model_begin(struct call *call)
{
    *call = (struct call){
        .verb = call->verb, .keys = call->keys, .start_ms = clock_ms(), .always_live = live_keys()};
    FOR_KEYS(key, ALL_KEYS)
    {
        call->fewest[key] = INT_MAX;
        call->sure_until[key] = files.keys[key].sure_until;
        files.keys[key].least -= has(removes_of(call), key);
    }
    end_promises(removes_of(call));
    raise_most(adds_of(call));
    if (is_dynamic())
        files.lasting |= adds_of(call) & of_others(adds_of, call);
    REQUIRE(running_count < MAX_RUNNING, "too many calls at once");
    running[running_count++] = call;
    observe();
    files.surely_listed &= ~adds_of(call);
    for (int i = 0; i < running_count - 1; i++)
        running[i]->ever_possible |= possible_keys(running[i]);
}

static void end_check(const struct call *call)
{
    FOR_KEYS(key, call->keys & ~call->answers)
    EXPECT(!has(call->always_live, key), "key %u is absent, though live all along", key);
    FOR_KEYS(key, call->answers)
    EXPECT(has(call->ever_possible, key), "key %u is present, though gone all along", key);
}

static void end_key_count(const struct call *call)
{
    end_check(call);
    FOR_KEYS(key, call->keys)
    {
        int times = call->times[key] == EVB_STUCK ? INT_MAX : (int)call->times[key];
        EXPECT(times >= call->fewest[key] && times <= call->most[key],
               "key %u counts %d, not from %d to %d", key, times, call->fewest[key],
               call->most[key]);
    }
}

/* The keys that may have had to start a new life while it ran. */
static unsigned disturbed(const struct call *call)
{
    return call->swapped ? ALL_KEYS : taken_by(call->removed) | call->edited;
}

static void judge_winner(const struct call *call, unsigned index)
{
    struct key *key = &files.keys[index];
    EXPECT(!has(call->always_live, index), "key %u is new, though live all along", index);
    if (has(disturbed(call), index) || clock_ms() >= sure_end(call->start_ms))
        return;
    EXPECT(clock_ms() >= key->reign_until, "key %u has a second winner", index);
    key->reign_until = sure_end(call->start_ms);
}

/* Racers may all lose, and so may a key whose twin comes first in the batch. */
static unsigned contested(const struct call *call)
{
    unsigned keys = with_twins(call->added);
    FOR_KEYS(key, call->keys)
    keys |= twins[key] & ~(1U << key);
    return keys;
}

static void end_add(const struct call *call)
{
    bool every_add_stands = files.counts
                                ? call->verb == ADD
                                : files.options.flags & EVB_REFRESH || !files.options.ttl_ms;
    unsigned in_doubt = contested(call) | disturbed(call);
    FOR_KEYS(index, call->keys)
    {
        struct key *key = &files.keys[index];
        bool won = has(call->answers, index);
        if (won)
            judge_winner(call, index);
        EXPECT(won || has(call->ever_possible | in_doubt, index), "key %u was absent, but not new",
               index);
        if ((won || every_add_stands) && !call->refused && !has(call->replaced, index)) {
            key->least++;
            if (!has(taken_by(call->removed), index))
                key->sure_until = larger(key->sure_until, sure_end(call->start_ms));
        }
        if (won || every_add_stands || !is_dynamic() || has(in_doubt | call->ever_listed, index))
            key->possible_until = latest_end();
        else
            key->most--;
    }
    if (!call->refused)
        files.maybe_listed &= ~call->keys | call->edited | call->replaced;
}

static void end_remove(const struct call *call)
{
    FOR_KEYS(index, call->swapped ? 0 : call->keys)
    {
        struct key *key = &files.keys[index];
        bool removed = has(call->answers, index);
        unsigned rivals = call->removed | (call->keys & ~(1U << index));
        bool was_there =
            files.counts || (clock_ms() < call->sure_until[index] && !has(taken_by(rivals), index));
        EXPECT(removed || !was_there || has(call->ever_listed, index),
               "key %u was there, and is not removed", index);
        EXPECT(!removed || has(call->ever_possible, index), "key %u was gone, and is removed",
               index);
        key->least += !removed;
        key->most -= removed && !has(files.lasting, index);
        if (!has(with_twins(call->added) | call->ever_listed, index))
            key->possible_until = 0;
    }
}

void model_end(struct call *call)
{
    static void (*const judges[])(const struct call *) = {[CHECK] = end_check,
                                                          [KEY_COUNT] = end_key_count,
                                                          [ADD] = end_add,
                                                          [ADD_IF_ABSENT] = end_add,
                                                          [REMOVE] = end_remove};
    for (int i = 0; i < running_count; i++)
        if (running[i] == call)
            running[i] = running[--running_count];
    EXPECT(!call->refused || call->may_refuse, "it was refused by a kind that supports it");
    if (!call->refused || call->verb != KEY_COUNT)
        judges[call->verb](call);
    files.races += (unsigned)__builtin_popcount((adds_of(call) | removes_of(call)) &
                                                (call->added | call->removed));
    observe();
}

unsigned model_removable(void)
{
    unsigned keys = 0;
    FOR_KEYS(key, ALL_KEYS)
    keys |= (unsigned)(!files.counts || files.keys[key].least > 0) << key;
    return keys;
}

int64_t model_next_deadline(void)
{
    int64_t next = INT64_MAX;
    FOR_KEYS(key, files.options.ttl_ms ? ALL_KEYS : 0)
    {
        int64_t moments[] = {files.keys[key].sure_until - 1, files.keys[key].possible_until};
        for (int i = 0; i < LENGTH(moments); i++)
            next = moments[i] > clock_ms() && moments[i] < next ? moments[i] : next;
    }
    return next == INT64_MAX ? 0 : next;
}

void model_counted(uint64_t count, uint64_t present)
{
    if (running_count || files.maybe_listed)
        return;
    EXPECT(count <= present + files.races && count + (files.counts ? 0 : files.races) >= present,
           "the count is %" PRIu64 ", but %" PRIu64 " keys are present", count, present);
}

void model_time_passed(void)
{
    observe();
}

static void note_edit(unsigned keys)
{
    for (int i = 0; i < running_count; i++)
        running[i]->edited |= keys;
    FOR_KEYS(key, keys)
    files.keys[key].reign_until = 0;
    observe();
}

void model_listed(unsigned keys)
{
    files.maybe_listed |= keys;
    files.surely_listed |= keys & ~of_others(adds_of, NULL);
    note_edit(keys);
}

void model_unlisted(unsigned keys)
{
    keys &= files.maybe_listed;
    files.maybe_listed &= ~keys;
    files.surely_listed &= ~keys;
    note_edit(keys);
}

static void put_in(unsigned keys)
{
    raise_most(keys);
    FOR_KEYS(key, keys)
    files.keys[key].possible_until = latest_end();
}

void model_swapped(const evb_options *options, unsigned count_limit, unsigned keys,
                   unsigned old_keys)
{
    /* An add that the old files cannot have seen yet was overtaken, and must be repeated. */
    for (int i = 0; i < running_count; i++) {
        struct call *call = running[i];
        call->replaced |= old_keys | call->ever_possible | contested(call) | disturbed(call);
        call->replaced |= clock_ms() < sure_end(call->start_ms) ? 0 : ALL_KEYS;
        call->swapped = true;
    }
    start_files(options, count_limit);
    put_in(keys);
    FOR_KEYS(key, keys)
    {
        files.keys[key].least = 1;
        files.keys[key].sure_until = sure_end(clock_ms());
    }
    for (int i = 0; i < running_count; i++) {
        raise_most(adds_of(running[i]));
        files.lasting |= adds_of(running[i]) & of_others(adds_of, running[i]);
        put_in(removes_of(running[i]));
        end_promises(removes_of(running[i]));
    }
    observe();
}
