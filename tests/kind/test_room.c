/* What happens when a filter runs out of room: it is made to grow, refuses keys, or sizes itself.
 */
#include <math.h>

#include "recovery/harm.h"
#include "support/clock.h"

#define TTL ((int64_t)DAY_MS)

static bool over_capacity(evb_filter *filter)
{
    bool over = false;
    OK(evb_count(filter, NULL, &over));
    REQUIRE(over == info_of(filter, 0).over_capacity, "the count and the description disagree");
    return over;
}

static double measured_rate(evb_filter *filter, uint64_t probes)
{
    return (double)find_range(filter, NEVER_ADDED, probes) / (double)probes;
}

/* ---- evb_grow() ---- */

enum {
    RACERS = 3,
    RACE_KEYS = 12000,
    RACE_CAPACITY = 2000,
    RACE_BATCH = 50,
    GROW_AT = 1000
};

struct race {
    _Atomic uint64_t started;
    _Atomic unsigned char wins[RACE_KEYS];
};

/* One adds singly and the others in batches. Whoever is first at GROW_AT makes it grow. */
static void add_while_it_grows(int index, void *context)
{
    struct race *race = context;
    evb_filter *filter = open_filter(the_store, "seen");
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, RACE_KEYS);
    for (race->started++; race->started < RACERS;)
        sched_yield();
    for (size_t at = 0; at < RACE_KEYS; at += RACE_BATCH) {
        bool won[RACE_BATCH];
        if (at == GROW_AT)
            OK(evb_grow(the_store, "seen"));
        if (index)
            OK(evb_add_many(filter, keys + at, RACE_BATCH, won));
        for (size_t i = 0; i < RACE_BATCH; i++)
            race->wins[at + i] += index ? won[i] : add_number(filter, at + i);
        REQUIRE(find_range(filter, at, RACE_BATCH) == RACE_BATCH, "a key was lost");
    }
    free(keys);
    OK(evb_close(filter));
}

static void race_with_growth(runner_fn *run)
{
    create_the_filter(EVB_FIXED, RACE_CAPACITY, 1e-10);
    struct race *race = shared_memory(sizeof *race);
    run(RACERS, add_while_it_grows, race);
    for (int i = 0; i < RACE_KEYS; i++)
        REQUIRE(race->wins[i] == 1, "key %d has %d winners", i, race->wins[i]);
    ck_assert_uint_eq(find_range(the_filter, 0, RACE_KEYS), RACE_KEYS);
    ck_assert_uint_eq(count_of(the_filter), RACE_KEYS);
    ck_assert_uint_eq(info_of(the_filter, 0).file_count, 3);
}

START_TEST(growth_under_processes_gives_each_key_one_winner)
{
    race_with_growth(run_workers);
}
END_TEST

START_TEST(growth_under_threads_gives_each_key_one_winner)
{
    race_with_growth(run_threads);
}
END_TEST

static const uint64_t old_keys[] = {0, 5000, 8000};

START_TEST(a_grown_filter_adds_at_most_its_rate_to_the_old_parts)
{
    enum {
        PROBES = 500000,
        KEYS = 200000
    };
    create_the_filter(EVB_FIXED, 5000, 1e-3);
    uint64_t won = add_range(the_filter, 0, old_keys[_i]);
    ck_assert(over_capacity(the_filter) == (won > 5000));
    double old_rate = measured_rate(the_filter, PROBES);
    OK(evb_grow(the_store, "seen"));
    add_range(the_filter, 0, KEYS);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS);
    double rate = measured_rate(the_filter, PROBES);
    ck_assert_double_le(rate, old_rate + 1e-3);
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.kind == EVB_GROWING && info.grown && !over_capacity(the_filter));
    ck_assert_uint_eq(info.old_part_count, won);
    ck_assert_double_eq_tol(info.current_error_rate, rate, rate / 4);
}
END_TEST

START_TEST(a_grown_filter_is_over_capacity_once_its_hash_is_too_narrow)
{
    const uint64_t most = 18446; /* 1% of the rate, times 2^64 */
    create_the_filter(EVB_FIXED, 1000, 1e-13);
    OK(evb_grow(the_store, "seen"));
    ck_assert_uint_eq(add_range(the_filter, 0, most), most);
    ck_assert(!over_capacity(the_filter));
    ck_assert(add_number(the_filter, most) && over_capacity(the_filter));

    evb_filter *wide = create_filter(the_store, "wide", sized(EVB_GROWING, 1000, 1e-13));
    add_range(wide, 0, 2 * most);
    ck_assert(!over_capacity(wide));
    OK(evb_close(wide));
}
END_TEST

enum {
    OLD_KEYS = 500,
    ALL_KEYS = 4000
};

static evb_options old_options(void)
{
    return sized(EVB_FIXED, OLD_KEYS, 1e-9);
}

static void make_grown_filter(void)
{
    the_filter = create_filter(the_store, "seen", old_options());
    add_range(the_filter, 0, OLD_KEYS);
    OK(evb_grow(the_store, "seen"));
    add_range(the_filter, 0, ALL_KEYS);
}

/* It has its keys, takes many more at its rate, and still answers to its old options. */
static void require_grown(evb_store *store, const char *name, uint64_t keys)
{
    evb_options options = old_options();
    evb_filter *filter = NULL;
    OK(evb_create(store, name, &options, EVB_IF_MISSING | EVB_OPEN_NO_SYNC, &filter));
    evb_info info = info_of(filter, 0);
    ck_assert(info.kind == EVB_GROWING && info.grown);
    ck_assert_uint_eq(info.count, keys);
    ck_assert_uint_eq(find_range(filter, 0, ALL_KEYS), keys);
    ck_assert_uint_eq(add_range(filter, 0, 20000), 20000 - keys);
    ck_assert(info_of(filter, 0).file_count > info.file_count && !over_capacity(filter));
    OK(evb_close(filter));
    OK(evb_verify(store, NULL, NULL, NULL));
}

START_TEST(a_grown_filter_accepts_its_old_options_and_no_others)
{
    make_grown_filter();
    unsigned version = 0;
    OK(evb_store_format(the_store, &version));
    ck_assert_uint_eq(version, 2);
    evb_options options = old_options();
    options.kind = EVB_AUTO;
    OK(evb_create(the_store, "seen", &options, EVB_IF_MISSING, NULL));
    options.capacity++;
    FAILS(evb_create(the_store, "seen", &options, EVB_IF_MISSING, NULL), EVB_MISMATCH, "capacity");
    options = sized(EVB_COUNTING, OLD_KEYS, 1e-9);
    FAILS(evb_create(the_store, "seen", &options, EVB_IF_MISSING, NULL), EVB_MISMATCH, "kind");
    require_grown(the_store, "seen", ALL_KEYS);
}
END_TEST

START_TEST(repair_keeps_a_filter_growing)
{
    make_grown_filter();
    close_the_filter();
    SYS(unlink(CATALOG));
    OK(repair());
    require_grown(the_store, "seen", ALL_KEYS);
}
END_TEST

START_TEST(an_export_keeps_a_filter_growing)
{
    make_grown_filter();
    export_to(the_filter, scratch_path("export").text);
    OK(import_from(scratch_path("export").text, "copy", 0));
    require_grown(the_store, "copy", ALL_KEYS);
}
END_TEST

START_TEST(a_mirror_follows_growth)
{
    the_filter = create_filter(the_store, "seen", old_options());
    add_range(the_filter, 0, OLD_KEYS);
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    OK(evb_grow(the_store, "seen"));
    add_range(the_filter, 0, ALL_KEYS);
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    evb_store *copy = open_store("copy");
    require_grown(copy, "seen", ALL_KEYS);
    evb_store_close(copy);
}
END_TEST

START_TEST(a_cleared_filter_goes_on_growing)
{
    make_grown_filter();
    OK(evb_clear(the_store, "seen"));
    require_grown(the_store, "seen", 0);
    evb_info info = info_of(the_filter, 0);
    ck_assert_uint_le(info.old_part_count, info.capacity); /* or it would be called overfull */
}
END_TEST

START_TEST(growth_keeps_the_mark_and_the_allow_list)
{
    the_filter = create_filter(the_store, "seen", old_options());
    ck_assert(add_text(the_filter, "listed") && allow_text(the_filter, "listed"));
    OK(evb_sync_mark(the_filter, "row 1", 0));
    OK(evb_grow(the_store, "seen"));
    require_mark_of(the_filter, "row 1");
    ck_assert(!has_text(the_filter, "listed") && add_text(the_filter, "listed"));
}
END_TEST

START_TEST(a_load_that_was_gathered_before_growth_gets_room)
{
    enum {
        KEYS = 50000
    };
    the_filter = create_filter(the_store, "seen", sized(EVB_FIXED, 20000, 1e-9));
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    evb_loader *loader = NULL;
    OK(evb_loader_open(the_filter, 1 << 20, &loader));
    OK(evb_loader_add(loader, keys, KEYS / 5));
    OK(evb_grow(the_store, "seen"));
    OK(evb_loader_add(loader, keys, KEYS));
    OK(evb_loader_close(loader));
    free(keys);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS);
    ck_assert_uint_eq(count_of(the_filter), KEYS);
    ck_assert_double_le(info_of(the_filter, EVB_READ_BITS).current_error_rate, 1e-9);
}
END_TEST

START_TEST(only_a_fixed_filter_is_changed)
{
    evb_options options = sized((evb_kind)_i, 100, 1e-4);
    OK(_i == EVB_STATIC ? build_from(the_store, "seen", options, NULL, 0)
                        : evb_create(the_store, "seen", &options, 0, NULL));
    if (_i == EVB_FIXED)
        OK(evb_grow(the_store, "seen"));
    uint64_t before = fingerprint(evb_store_location(the_store));
    if (_i <= EVB_GROWING)
        OK(evb_grow(the_store, "seen"));
    else
        FAILS(evb_grow(the_store, "seen"), EVB_UNSUPPORTED, evb_kind_name((evb_kind)_i));
    FAILS(evb_grow(the_store, "missing"), EVB_NOT_FOUND, "missing");
    ck_assert_uint_eq(fingerprint(evb_store_location(the_store)), before);
}
END_TEST

START_TEST(a_read_only_store_does_not_grow)
{
    create_the_filter(EVB_FIXED, 100, 1e-4);
    evb_store *store = NULL;
    OK(evb_store_open(evb_store_location(the_store), EVB_OPEN_READ_ONLY, &store));
    FAILS(evb_grow(store, "seen"), EVB_READ_ONLY, NULL);
    evb_store_close(store);
}
END_TEST

/* ---- EVB_OPEN_FAIL_WHEN_FULL ---- */

enum {
    ROOM = 3000,
    OFFERED = 2 * ROOM
};

static const evb_kind bounded_kinds[] = {EVB_FIXED, EVB_COUNTING, EVB_EXPIRING};

static evb_filter *open_refusing(void)
{
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_FAIL_WHEN_FULL | EVB_OPEN_NO_SYNC, &filter));
    return filter;
}

static void create_refusing(evb_kind kind)
{
    evb_options options = sized(kind, ROOM, 1e-9);
    stop_clock();
    OK(evb_create(the_store, "seen", &options, EVB_OPEN_FAIL_WHEN_FULL | EVB_OPEN_NO_SYNC,
                  &the_filter));
}

static void require_just_full(void)
{
    ck_assert_uint_eq(count_of(the_filter), ROOM);
    ck_assert(!over_capacity(the_filter));
    ck_assert_uint_eq(find_range(the_filter, 0, ROOM), ROOM);
    ck_assert_uint_eq(find_range(the_filter, ROOM, ROOM), 0);
    ck_assert_uint_eq(add_range(the_filter, 0, ROOM), 0);
    ck_assert(!add_number(the_filter, 0));
}

START_TEST(a_single_add_past_the_capacity_is_refused)
{
    create_refusing(bounded_kinds[_i]);
    for (uint64_t key = 0; key < ROOM; key++)
        REQUIRE(add_number(the_filter, key), "a fresh key was not new");
    bool is_new = true;
    FAILS(evb_add(the_filter, "3000", 4, &is_new), EVB_FULL, "seen");
    ck_assert(!is_new);
    require_just_full();
}
END_TEST

START_TEST(a_batch_stops_at_the_first_key_that_has_no_room)
{
    create_refusing(bounded_kinds[_i]);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, OFFERED);
    bool is_new[OFFERED];
    memset(is_new, 1, sizeof is_new);
    FAILS(evb_add_many(the_filter, keys, OFFERED, is_new), EVB_FULL, "full");
    ck_assert(count_true(is_new, ROOM) == ROOM && count_true(is_new + ROOM, ROOM) == 0);
    FAILS(evb_add_many(the_filter, keys, OFFERED, NULL), EVB_FULL, "full");
    free(keys);
    if (bounded_kinds[_i] != EVB_COUNTING) /* which has counted the repeats */
        require_just_full();
}
END_TEST

START_TEST(a_load_stops_at_the_capacity)
{
    create_refusing(bounded_kinds[_i]);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, OFFERED);
    evb_loader *loader = NULL;
    OK(evb_loader_open(the_filter, 1 << 20, &loader));
    FAILS(evb_loader_add(loader, keys, OFFERED), EVB_FULL, "full");
    OK(evb_loader_close(loader));
    free(keys);
    require_just_full();
}
END_TEST

static void add_until_refused(int index, void *context)
{
    (void)context;
    evb_filter *filter = open_refusing();
    evb_key *keys = make_keys(DECIMAL_KEYS, (uint64_t)index * OFFERED, OFFERED);
    FAILS(evb_add_many(filter, keys, OFFERED, NULL), EVB_FULL, "full");
    free(keys);
    OK(evb_close(filter));
}

START_TEST(racing_writers_stop_near_the_capacity)
{
    create_refusing(EVB_FIXED);
    run_threads(RACERS, add_until_refused, NULL);
    ck_assert_uint_ge(count_of(the_filter), ROOM);
    /* Each may be held up with one step in hand, which is a 64th of the room that it saw. */
    ck_assert_uint_le(count_of(the_filter), ROOM + (RACERS - 1) * (ROOM / 64 + 1));
}
END_TEST

START_TEST(a_refusing_handle_goes_on_once_there_is_room)
{
    create_refusing(bounded_kinds[_i]);
    add_range(the_filter, 0, ROOM);
    FAILS(evb_add(the_filter, "more", 4, NULL), EVB_FULL, "full");
    if (bounded_kinds[_i] == EVB_FIXED)
        OK(evb_grow(the_store, "seen"));
    if (bounded_kinds[_i] == EVB_COUNTING)
        OK(evb_remove(the_filter, "0", 1, NULL));
    move_clock(TTL / 2);
    ck_assert(add_text(the_filter, "more"));
}
END_TEST

/* ---- EVB_REFRESH ---- */

enum {
    RENEWED = 20000
};

static const double RENEWED_RATE = 1e-2;

static void create_refreshing(unsigned flags)
{
    evb_options options = sized(EVB_EXPIRING, RENEWED, RENEWED_RATE);
    options.flags |= EVB_REFRESH | flags;
    stop_clock();
    OK(evb_create(the_store, "seen", &options, EVB_OPEN_FAIL_WHEN_FULL | EVB_OPEN_NO_SYNC,
                  &the_filter));
}

START_TEST(a_renewed_key_counts_once)
{
    create_refreshing(_i ? EVB_AUTO_CAPACITY : 0);
    for (int step = 0; step < 8; step++) {
        add_range(the_filter, 0, RENEWED);
        ck_assert(!over_capacity(the_filter));
        double rate = measured_rate(the_filter, 100000);
        ck_assert_double_le(rate, RENEWED_RATE);
        for (int reads = 0; reads < 2; reads++) {
            evb_info info = info_of(the_filter, reads ? EVB_READ_BITS : 0);
            ck_assert_double_eq_tol((double)info.estimated_count, RENEWED, RENEWED * 0.03);
            ck_assert(_i || fabs(info.current_error_rate - rate) < rate / 4);
        }
        move_clock(TTL / 2);
    }
}
END_TEST

/* Returns how many were new before it was full. */
static uint64_t offer(uint64_t first)
{
    static bool is_new[RENEWED + 1000];
    evb_key *keys = make_keys(DECIMAL_KEYS, first, LENGTH(is_new));
    FAILS(evb_add_many(the_filter, keys, LENGTH(is_new), is_new), EVB_FULL, "full");
    free(keys);
    return count_true(is_new, LENGTH(is_new));
}

START_TEST(new_keys_get_the_room_that_renewals_leave)
{
    const uint64_t old = RENEWED * 8 / 10;
    create_refreshing(0);
    for (int step = 0; step < 4; step++) {
        move_clock(TTL / 2);
        add_range(the_filter, 0, old);
    }
    move_clock(TTL / 2);
    if (_i)
        add_range(the_filter, 0, old);
    ck_assert_double_eq_tol((double)offer(RENEWED), (double)(RENEWED - old), RENEWED / 100.0);
    add_range(the_filter, 0, old);
    ck_assert(!over_capacity(the_filter));
    ck_assert_double_le(measured_rate(the_filter, 100000), RENEWED_RATE);
}
END_TEST

START_TEST(keys_that_are_not_renewed_give_up_their_room_after_a_ttl)
{
    create_refreshing(0);
    for (uint64_t round = 0; round < 4; round++) {
        ck_assert_uint_ge(offer(round << 32), RENEWED - RENEWED / 100);
        ck_assert_double_le(measured_rate(the_filter, 100000), RENEWED_RATE);
        move_clock(TTL);
    }
}
END_TEST

/* ---- EVB_AUTO_CAPACITY ---- */

enum {
    TICKS = 16, /* in a TTL */
    MOST_FILES = 32
};

static uint64_t added;

static void create_automatic(uint64_t guess, double rate)
{
    evb_options options = sized(EVB_EXPIRING, guess, rate);
    options.flags |= EVB_AUTO_CAPACITY;
    stop_clock();
    added = 0;
    the_filter = create_filter(the_store, "seen", options);
}

static void tick(uint64_t keys)
{
    move_clock(TTL / TICKS);
    add_range(the_filter, added, keys);
    added += keys;
}

static uint64_t rising(int at)
{
    return (uint64_t)(20 * pow(1.16, at));
}

static uint64_t bursty(int at)
{
    return at % 23 == 5 ? 100000 : at % 7 == 0 ? 5000 : 10;
}

static uint64_t (*const flows[])(int) = {rising, bursty};

START_TEST(an_automatic_filter_keeps_its_keys_and_its_rate_at_any_flow)
{
    create_automatic(100, 1e-3);
    uint64_t starts[3 * TICKS];
    for (int at = 0; at < LENGTH(starts); at++) {
        starts[at] = added;
        tick(flows[_i](at));
        if (at >= TICKS - 1) { /* the oldest keys that must be there, less any false positives */
            int oldest = at - (TICKS - 1);
            uint64_t keys = flows[_i](oldest);
            ck_assert_uint_ge(find_range(the_filter, starts[oldest], keys), keys - keys / 1000);
        }
        ck_assert_double_le(info_of(the_filter, EVB_READ_BITS).current_error_rate, 1e-3);
        ck_assert(!over_capacity(the_filter));
        if (at % 6 == 5)
            require_error_rate(the_filter, DECIMAL_KEYS, 1e-3, 100000);
    }
}
END_TEST

static const uint64_t guesses[] = {1, 100000, 5000000};

START_TEST(an_automatic_filter_settles_at_seven_bytes_a_key_and_shrinks_with_the_flow)
{
    enum {
        PER_TTL = 320000
    };
    create_automatic(guesses[_i], 1e-4);
    uint64_t peak = 0;
    for (int at = 0; at < 6 * TICKS; at++) {
        tick(PER_TTL / TICKS);
        uint64_t bytes = 0;
        count_files(evb_store_location(the_store), ".seg", &bytes);
        peak = at >= 4 * TICKS && bytes > peak ? bytes : peak;
    }
    printf("%.2f bytes a key a TTL, from a guess of %" PRIu64 "\n", (double)peak / PER_TTL,
           guesses[_i]);
    (void)fflush(stdout);
    ck_assert_uint_le(peak, UINT64_C(7) * PER_TTL);
    for (int at = 0; at < 4 * TICKS; at++)
        tick(PER_TTL / TICKS / 20);
    ck_assert_uint_le(info_of(the_filter, 0).bytes, peak / 10); /* small files have more overhead */
}
END_TEST

/* A clock that keeps slipping back hides the flow, so that each file is hardly larger. */
START_TEST(at_the_most_files_adds_fail_and_no_key_is_lost)
{
    enum {
        BATCH = 1000,
        TOO_MANY = 5000000
    };
    create_automatic(1, 1e-9);
    int code = 0;
    uint64_t won = 0;
    for (; !code && added < TOO_MANY; added += BATCH) {
        bool is_new[BATCH];
        evb_key *keys = make_keys(DECIMAL_KEYS, added, BATCH);
        move_clock(-1);
        code = evb_add_many(the_filter, keys, BATCH, is_new);
        won += count_true(is_new, BATCH);
        free(keys);
    }
    FAILS(code, EVB_NO_SPACE, "cannot make room");
    ck_assert_uint_eq(info_of(the_filter, 0).file_count, MOST_FILES);
    move_clock(TTL - 1);
    FAILS(evb_add(the_filter, "more", 4, NULL), EVB_NO_SPACE, "cannot make room");
    ck_assert(won > added - BATCH && !add_number(the_filter, 0));
    ck_assert_uint_eq(find_range(the_filter, 0, won), won);

    move_clock(TTL / 2);
    ck_assert(add_text(the_filter, "more"));
    move_clock(TTL / 2);
    ck_assert(add_text(the_filter, "again") && has_text(the_filter, "more"));
    ck_assert_uint_eq(segments_on_disk(), 2);
}
END_TEST

START_TEST(an_automatic_capacity_needs_a_ttl_and_is_an_option_to_match)
{
    create_automatic(100, 1e-4);
    evb_options options = sized(EVB_EXPIRING, 100, 1e-4);
    FAILS(evb_create(the_store, "seen", &options, EVB_IF_MISSING, NULL), EVB_MISMATCH, "automatic");
    options.flags |= EVB_AUTO_CAPACITY;
    OK(evb_create(the_store, "seen", &options, EVB_IF_MISSING, NULL));
    options.kind = EVB_AUTO;
    options.ttl_ms = 0;
    FAILS(evb_create(the_store, "other", &options, 0, NULL), EVB_INVALID, "TTL");
}
END_TEST

/* ---- The rate that is reported ---- */

static const double overloads[] = {1, 1.5, 2, 3, 5, 8, 20};

START_TEST(an_overfull_filter_reports_its_true_rate)
{
    create_the_filter(EVB_FIXED, 100000, 1e-4);
    add_range(the_filter, 0, (uint64_t)(100000 * overloads[_i]));
    double rate = measured_rate(the_filter, 500000);
    double tolerance = fmin(rate / 8, 0.03) + 1e-4;
    ck_assert_double_eq_tol(info_of(the_filter, 0).current_error_rate, rate, tolerance);
    ck_assert_double_eq_tol(info_of(the_filter, EVB_READ_BITS).current_error_rate, rate, tolerance);
}
END_TEST

static void add_tests_of_any_layout(TCase *tests)
{
    tcase_add_test(tests, growth_under_processes_gives_each_key_one_winner);
    tcase_add_loop_test(tests, a_grown_filter_adds_at_most_its_rate_to_the_old_parts, 0,
                        LENGTH(old_keys));
    tcase_add_test(tests, a_grown_filter_accepts_its_old_options_and_no_others);
    tcase_add_test(tests, repair_keeps_a_filter_growing);
    tcase_add_test(tests, an_export_keeps_a_filter_growing);
    tcase_add_test(tests, a_mirror_follows_growth);
    tcase_add_test(tests, a_cleared_filter_goes_on_growing);
    tcase_add_test(tests, a_load_that_was_gathered_before_growth_gets_room);
    tcase_add_loop_test(tests, an_automatic_filter_keeps_its_keys_and_its_rate_at_any_flow, 0,
                        LENGTH(flows));
    tcase_add_loop_test(tests, an_overfull_filter_reports_its_true_rate, 0, LENGTH(overloads));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("room");
    add_tests_of_any_layout(add_fast_case(suite));
    TCase *tests = add_store_case(suite, "room");
    add_tests_of_any_layout(tests);
    tcase_add_test(tests, a_grown_filter_is_over_capacity_once_its_hash_is_too_narrow);
    tcase_add_test(tests, growth_keeps_the_mark_and_the_allow_list);
    tcase_add_loop_test(tests, only_a_fixed_filter_is_changed, EVB_FIXED, EVB_STATIC + 1);
    tcase_add_test(tests, a_read_only_store_does_not_grow);
    tcase_add_loop_test(tests, a_renewed_key_counts_once, 0, 2);
    tcase_add_loop_test(tests, new_keys_get_the_room_that_renewals_leave, 0, 2);
    tcase_add_test(tests, keys_that_are_not_renewed_give_up_their_room_after_a_ttl);
    int kinds = LENGTH(bounded_kinds);
    tcase_add_loop_test(tests, a_single_add_past_the_capacity_is_refused, 0, kinds);
    tcase_add_loop_test(tests, a_batch_stops_at_the_first_key_that_has_no_room, 0, kinds);
    tcase_add_loop_test(tests, a_load_stops_at_the_capacity, 0, kinds);
    tcase_add_loop_test(tests, a_refusing_handle_goes_on_once_there_is_room, 0, kinds);
    tcase_add_loop_test(tests,
                        an_automatic_filter_settles_at_seven_bytes_a_key_and_shrinks_with_the_flow,
                        0, LENGTH(guesses));
    tcase_add_test(tests, at_the_most_files_adds_fail_and_no_key_is_lost);
    tcase_add_test(tests, an_automatic_capacity_needs_a_ttl_and_is_an_option_to_match);
    tests = add_store_case(suite, "threads");
    tcase_add_test(tests, growth_under_threads_gives_each_key_one_winner);
    tcase_add_test(tests, racing_writers_stop_near_the_capacity);
    return suite;
}
