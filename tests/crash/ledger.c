#include "ledger.h"

#undef fail /* Check's */
#include "calls.h"
#include "layout/hash.h"
#include "local/handle/filter.h"
#include "scene.h"
#include "support/clock.h"

enum {
    FEW_FINGERPRINTS = 60, /* with much fewer, no two buckets would ever fill */
    PARTS = 5
};

static evb_options options;
static evb_key *keys;

evb_options begin_ledgers(unsigned seed)
{
    static const double RATES[] = {1e-2, 1e-4, 1e-6, 1e-9, 1e-4};
    static const uint64_t CAPACITIES[] = {0, 300, 0, 2500, 0, 1000, 0};
    options = sized(EVB_DYNAMIC, CAPACITIES[seed % 7], RATES[seed % 5]);
    options.ttl_ms = seed % 3 ? DAY_MS : 0;
    options.flags = seed % 3 == 2 ? EVB_REFRESH : 0;
    options.seed = seed;
    narrow_slots(seed % 4 == 3 ? 0 : FEW_FINGERPRINTS, 0);
    seed_randomness(seed);
    stop_clock();
    keys = keys ? keys : make_keys(DECIMAL_KEYS, 0, LEDGER_KEYS);
    return options;
}

struct task draw_task(uint64_t *random, bool quiet)
{
    uint64_t pick = random_below(random, 12);
    unsigned count = 1 + (unsigned)random_below(random, quiet ? 20 : LEDGER_KEYS / 2);
    unsigned first = (unsigned)random_below(random, LEDGER_KEYS - count);
    if (pick < 5)
        return (struct task){ADD_KEYS, first, count};
    if (pick < 7)
        return (struct task){pick == 5 ? SYNC_FILTER : MIRROR_STORE, 0, 0};
    if (pick < 8 || !options.ttl_ms)
        return (struct task){REMOVE_KEYS, first, 1 + count / (options.ttl_ms ? 20 : 2)};
    return (struct task){LET_TIME_PASS, 0, 1 + (unsigned)random_below(random, 20)};
}

int add_and_note(evb_filter *filter, struct task task, struct ledger *ledger)
{
    bool is_new[LEDGER_KEYS];
    int code = evb_add_many(filter, keys + task.first, task.count, is_new);
    bool repeats_count = !code && (!options.ttl_ms || options.flags & EVB_REFRESH);
    for (unsigned i = 0; i < task.count; i++) {
        uint64_t *owed = &ledger->owed[task.first + i];
        if (is_new[i] || repeats_count)
            *owed = options.ttl_ms ? (uint64_t)clock_ms() + options.ttl_ms : *owed + 1;
    }
    return code;
}

/* With a TTL, a remove may take the keys that share its fingerprint and buckets. */
static void forgive_twins(evb_filter *filter, const evb_key *removed, size_t count,
                          struct ledger *ledger)
{
    static struct place places[LEDGER_KEYS];
    struct view *view = NULL;
    OK_IN_SCENE(filter_hold(local(filter), false, &view));
    for (unsigned segment = 0; segment < view->list.count; segment++) {
        const struct table *table = &view->segments[segment]->table;
        for (size_t i = 0; i < count; i++)
            places[i] = place_of(table, hash_for(table, removed[i]));
        for (unsigned key = 0; key < LEDGER_KEYS; key++) {
            struct place place = place_of(table, hash_for(table, keys[key]));
            for (size_t i = 0; ledger->owed[key] && i < count; i++)
                if (place.buckets[0] == places[i].buckets[0] && place.prints == places[i].prints)
                    ledger->owed[key] = 0;
        }
    }
    view_release(view);
}

static bool is_owed(const struct ledger *ledger, unsigned key)
{
    return ledger->owed[key] > (options.ttl_ms ? (uint64_t)clock_ms() : 0);
}

/* The ledger changes first, as the caller may be killed. */
int remove_and_note(evb_filter *filter, struct task task, struct ledger *ledger)
{
    static evb_key chosen[LEDGER_KEYS];
    bool removed[LEDGER_KEYS];
    size_t count = 0;
    for (unsigned key = task.first; key < task.first + task.count; key++)
        if (is_owed(ledger, key)) {
            chosen[count++] = keys[key];
            ledger->owed[key]--;
        }
    if (options.ttl_ms)
        forgive_twins(filter, chosen, count, ledger);
    int code = evb_remove_many(filter, chosen, count, removed);
    REQUIRE(code || options.ttl_ms || count_true(removed, count) == count,
            "%s: a remove missed its key", scene());
    return code;
}

void keep_least(struct ledger *least, const struct ledger *other)
{
    for (unsigned key = 0; key < LEDGER_KEYS; key++)
        if (other->owed[key] < least->owed[key])
            least->owed[key] = other->owed[key];
}

void require_promises(evb_filter *filter, const struct ledger *ledger)
{
    bool present[LEDGER_KEYS];
    unsigned times[LEDGER_KEYS];
    OK_IN_SCENE(evb_check_many(filter, keys, LEDGER_KEYS, present));
    OK_IN_SCENE(evb_key_counts(filter, keys, LEDGER_KEYS, times));
    for (unsigned key = 0; key < LEDGER_KEYS; key++) {
        REQUIRE(present[key] || !is_owed(ledger, key), "%s: key %u is absent", scene(), key);
        REQUIRE(options.ttl_ms || times[key] >= ledger->owed[key],
                "%s: key %u has a count of %u, and was added %" PRIu64 " times", scene(), key,
                times[key], ledger->owed[key]);
    }
}

void require_true_counts(evb_filter *filter)
{
    uint64_t live = 0;
    uint64_t stuck = 0;
    struct view *view = NULL;
    OK_IN_SCENE(filter_hold(local(filter), false, &view));
    for (unsigned i = 0; i < view->list.count; i++) {
        struct census census = segment_census(view->segments[i], 0);
        live += census.live;
        stuck += census.stuck;
    }
    view_release(view);
    evb_info info = info_of(filter, 0);
    REQUIRE(info.count == live && info.stuck_keys == stuck,
            "%s: it counts %" PRIu64 " keys of %" PRIu64 ", and %" PRIu64 " stuck of %" PRIu64,
            scene(), info.count, live, info.stuck_keys, stuck);
}

void wind_down(evb_filter *filter, struct ledger *ledger)
{
    for (unsigned part = 0; part < PARTS; part++) {
        struct task task = {REMOVE_KEYS, part * (LEDGER_KEYS / PARTS), LEDGER_KEYS / PARTS};
        for (int round = 0; !options.ttl_ms && round < 4; round++)
            OK_IN_SCENE(remove_and_note(filter, task, ledger));
        for (int round = 0; options.ttl_ms && round < 2; round++) {
            move_clock(INT64_C(4) * STEP_MS);
            OK_IN_SCENE(evb_add(filter, "tidy", 4, NULL));
        }
        require_promises(filter, ledger);
    }
    if (options.ttl_ms)
        REQUIRE(count_of(filter) == 1, "%s: it counts keys that have expired", scene());
    else
        require_true_counts(filter);
}
