/* evb_guard_growth(), on every sort of filter that grows. */
#include "support/clock.h"
#include "support/support.h"

enum {
    BATCH = 500,
    MOST_KEYS = 10000000
};

enum sort {
    GROWING,
    GROWN,
    STATIC,
    IMPORTED,
    DYNAMIC,
    DYNAMIC_WITH_TTL,
    AUTO_CAPACITY,
    SORTS
};

enum way {
    SINGLY,
    IN_BATCHES,
    BY_LOADER,
    WAYS
};

static struct {
    _Atomic uint64_t most_bytes, bytes, grown_bytes;
    atomic_uint refusals;
} guard;

static bool allows(void *context, uint64_t bytes, uint64_t grown_bytes)
{
    REQUIRE(context == &guard && grown_bytes > bytes, "the guard got other arguments");
    guard.bytes = bytes;
    guard.grown_bytes = grown_bytes;
    guard.refusals += grown_bytes > guard.most_bytes;
    return grown_bytes <= guard.most_bytes;
}

static void hold_to_its_size(void)
{
    guard.most_bytes = info_of(the_filter, 0).bytes;
    OK(evb_guard_growth(the_filter, allows, &guard));
}

static void create_sort(enum sort sort)
{
    static const evb_kind kinds[SORTS] = {[GROWING] = EVB_GROWING,
                                          [GROWN] = EVB_FIXED,
                                          [DYNAMIC] = EVB_DYNAMIC,
                                          [DYNAMIC_WITH_TTL] = EVB_DYNAMIC,
                                          [AUTO_CAPACITY] = EVB_EXPIRING};
    evb_key old = text_key("old");
    evb_options options = sized(kinds[sort], sort == AUTO_CAPACITY ? 0 : 1000, 1e-6);
    options.flags = sort == AUTO_CAPACITY ? EVB_AUTO_CAPACITY : 0;
    options.ttl_ms = sort == DYNAMIC_WITH_TTL ? DAY_MS : options.ttl_ms;
    stop_clock();
    if (sort == STATIC)
        OK(build_from(the_store, "seen", sized(EVB_STATIC, 0, 1e-6), &old, 1));
    else if (sort == IMPORTED)
        OK(import_keys(the_store, "seen", 1e-6, &old, 1));
    else
        OK(evb_create(the_store, "seen", &options, 0, NULL));
    if (sort == GROWN)
        OK(evb_grow(the_store, "seen"));
    the_filter = open_filter(the_store, "seen");
}

static int add_batch(enum way way, uint64_t first)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, first, BATCH);
    evb_loader *loader = NULL;
    int code = way == IN_BATCHES ? evb_add_many(the_filter, keys, BATCH, NULL) : 0;
    for (size_t i = 0; way == SINGLY && !code && i < BATCH; i++)
        code = evb_add(the_filter, keys[i].data, keys[i].size, NULL);
    if (way == BY_LOADER) {
        OK(evb_loader_open(the_filter, 1 << 20, &loader));
        code = evb_loader_add(loader, keys, BATCH);
        int closed = evb_loader_close(loader);
        code = code ? code : closed;
    }
    free(keys);
    return code;
}

/* Returns the first key of the batch that was refused. */
static uint64_t add_until_refused(enum way way, uint64_t first)
{
    int code = 0;
    for (uint64_t end = first + MOST_KEYS; first < end && !(code = add_batch(way, first));)
        first += BATCH;
    FAILS(code, EVB_NO_SPACE, "may not grow");
    return first;
}

START_TEST(a_refusal_loses_nothing_and_an_allowance_is_exact)
{
    enum way way = _i % WAYS;
    create_sort(_i / WAYS);
    hold_to_its_size();
    uint64_t added = add_until_refused(way, 0);
    ck_assert_uint_eq(guard.bytes, guard.most_bytes);
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, guard.most_bytes);
    ck_assert_uint_eq(count_files(evb_store_location(the_store), ".tmp", NULL), 0);
    ck_assert_uint_eq(find_range(the_filter, 0, added), added);

    guard.most_bytes = guard.grown_bytes;
    OK(add_batch(way, added));
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, guard.most_bytes);
    ck_assert_uint_eq(find_range(the_filter, 0, added + BATCH), added + BATCH);
    OK(evb_verify(the_store, NULL, NULL, NULL));
}
END_TEST

START_TEST(a_load_that_evb_grow_overtakes_is_guarded)
{
    create_the_filter(EVB_FIXED, 1000, 1e-6);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    evb_loader *loader = NULL;
    OK(evb_loader_open(the_filter, 16 << 20, &loader));
    OK(evb_loader_add(loader, keys, BATCH));
    OK(evb_grow(the_store, "seen"));
    hold_to_its_size();
    add_until_refused(IN_BATCHES, BATCH);
    FAILS(evb_loader_close(loader), EVB_NO_SPACE, "may not grow");
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, guard.most_bytes);
    free(keys);
}
END_TEST

START_TEST(a_guard_binds_one_handle_until_it_is_taken_off)
{
    create_sort(GROWING);
    hold_to_its_size();
    uint64_t added = add_until_refused(IN_BATCHES, 0);
    evb_filter *other = open_filter(the_store, "seen");
    add_range(other, added, BATCH);
    OK(evb_close(other));
    ck_assert_uint_gt(add_until_refused(IN_BATCHES, added), added);
    OK(evb_clear(the_store, "seen"));
    added = add_until_refused(IN_BATCHES, 0);
    OK(evb_guard_growth(the_filter, NULL, NULL));
    OK(add_batch(IN_BATCHES, added));
}
END_TEST

/* Its files come and go for ever, so the guard must let a new one take an old one's place. */
START_TEST(an_expiring_filter_goes_on_within_the_peak_that_was_planned)
{
    stop_clock();
    create_the_filter(EVB_EXPIRING, 10 * BATCH, 1e-6);
    hold_to_its_size();
    move_clock(DAY_MS / 2);
    FAILS(add_batch(IN_BATCHES, 0), EVB_NO_SPACE, "may not grow");
    guard.most_bytes = info_of(the_filter, 0).peak_bytes;
    for (uint64_t step = 0; step < 10; step++, move_clock(DAY_MS / 2)) {
        OK(add_batch(IN_BATCHES, step * BATCH));
        ck_assert_uint_le(info_of(the_filter, 0).bytes, guard.most_bytes);
        uint64_t first = step < 2 ? 0 : (step - 2) * BATCH;
        ck_assert_uint_eq(find_range(the_filter, first, (step + 1) * BATCH - first),
                          (step + 1) * BATCH - first);
    }
}
END_TEST

static void add_own_keys(int index, void *context)
{
    (void)context;
    uint64_t first = (uint64_t)index * MOST_KEYS;
    uint64_t added = add_until_refused(index % 2, first) - first;
    REQUIRE(find_range(the_filter, first, added) == added, "keys were lost");
}

START_TEST(threads_together_stay_within_the_limit)
{
    create_sort(_i ? DYNAMIC : GROWING);
    hold_to_its_size();
    guard.most_bytes = 200 << 10;
    run_threads(4, add_own_keys, NULL);
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.file_count > 1 && info.bytes <= guard.most_bytes && guard.refusals >= 4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("guard");
    TCase *tests = add_store_case(suite, "guard");
    tcase_add_loop_test(tests, a_refusal_loses_nothing_and_an_allowance_is_exact, 0, SORTS * WAYS);
    tcase_add_test(tests, a_load_that_evb_grow_overtakes_is_guarded);
    tcase_add_test(tests, a_guard_binds_one_handle_until_it_is_taken_off);
    tcase_add_test(tests, an_expiring_filter_goes_on_within_the_peak_that_was_planned);
    tcase_add_loop_test(add_store_case(suite, "threads"), threads_together_stay_within_the_limit, 0,
                        2);
    return suite;
}
