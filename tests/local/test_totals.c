/* A store's names and totals agree with its list, and cost little while it stays as it is. */
#include "local/handle/view.h"
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    NAMES = 8,
    STEP_MS = 1000
};

static atomic_uint readings; /* of all entries, or of a file's size */
static bool short_of_descriptors;

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(entry_each) __real_entry_each, __wrap_entry_each;
__typeof__(sys_stat) __real_sys_stat, __wrap_sys_stat;
__typeof__(view_load) __real_view_load, __wrap_view_load;

int __wrap_entry_each(const struct catalog *catalog, entry_fn *visit, void *context)
{
    readings++;
    return __real_entry_each(catalog, visit, context);
}

int __wrap_sys_stat(const char *path, struct stat *status)
{
    readings++;
    return __real_sys_stat(path, status);
}

int __wrap_view_load(const struct catalog *catalog, const struct entry *entry, unsigned flags,
                     const struct view *known, struct view **view)
{
    *view = NULL;
    return short_of_descriptors ? EVB_IO : __real_view_load(catalog, entry, flags, known, view);
}
/* NOLINTEND(bugprone-reserved-identifier) */

struct listing {
    char names[NAMES * sizeof(struct filter_name)];
    uint64_t filters, deadlines, sum_ms;
};

static int note_name(void *context, const char *name)
{
    struct listing *listing = context;
    size_t used = strlen(listing->names);
    (void)snprintf(listing->names + used, sizeof listing->names - used, "%s,", name);
    listing->filters++;
    return 0;
}

static int note_filter(void *context, const char *name, const evb_info *info, const char *problem)
{
    struct listing *listing = context;
    REQUIRE(info, "%s: %s", name, problem);
    listing->deadlines += info->deadline_ms != 0;
    listing->sum_ms += info->deadline_ms;
    return note_name(context, name);
}

static evb_totals totals_of(evb_store *store)
{
    evb_totals totals = EVB_TOTALS_INIT;
    OK(evb_store_totals(store, &totals));
    return totals;
}

static struct listing names_of(evb_store *store)
{
    struct listing listing = {0};
    OK(evb_list_names(store, note_name, &listing));
    return listing;
}

struct watched {
    evb_store *store;
    struct listing listed;
    uint64_t names_checksum;
};

static void require_agreement(struct watched *watched, bool names_first)
{
    const char *directory = evb_store_location(watched->store);
    struct listing listed = {0};
    uint64_t bytes = 0;
    OK(evb_list(watched->store, note_filter, &listed));
    if (exists(directory))
        count_files(directory, ".seg", &bytes);
    if (names_first)
        ck_assert_str_eq(names_of(watched->store).names, listed.names);
    evb_totals totals = totals_of(watched->store);
    REQUIRE(totals.filters == listed.filters && totals.deadlines == listed.deadlines &&
                totals.mean_deadline_ms ==
                    (listed.deadlines ? listed.sum_ms / listed.deadlines : 0),
            "the totals are not those of %s", listed.names);
    REQUIRE(totals.bytes == bytes, "%" PRIu64 " bytes, not %" PRIu64, totals.bytes, bytes);
    REQUIRE((totals.names_checksum == watched->names_checksum) ==
                (strcmp(listed.names, watched->listed.names) == 0),
            "the checksum does not follow %s to %s", watched->listed.names, listed.names);
    *watched = (struct watched){watched->store, listed, totals.names_checksum};
}

static int add_some(const char *name, uint64_t *random)
{
    evb_filter *filter = NULL;
    int code = evb_open(the_store, name, EVB_OPEN_NO_SYNC, &filter);
    if (!code)
        add_range(filter, random_below(random, NEVER_ADDED), 3000);
    OK(evb_close(filter));
    return code;
}

static int change_at_random(uint64_t *random)
{
    static const evb_kind kinds[] = {EVB_FIXED, EVB_GROWING, EVB_EXPIRING, EVB_DYNAMIC};
    struct filter_name name = numbered(random_below(random, NAMES));
    evb_options options = sized(kinds[random_below(random, LENGTH(kinds))], 100, 1e-2);
    options.ttl_ms = options.ttl_ms ? 4 * STEP_MS : 0;
    uint64_t soon_ms = (uint64_t)clock_ms() + STEP_MS * (1 + random_below(random, 3));
    switch (random_below(random, 16)) {
    case 0:
        return evb_drop(the_store, name.text);
    case 1:
        return evb_clear(the_store, name.text);
    case 2:
        return evb_rename(the_store, name.text, numbered(random_below(random, NAMES)).text,
                          EVB_REPLACE | (random_below(random, 2) ? EVB_KEEP_DEADLINE : 0));
    case 3:
    case 4:
    case 5:
        return evb_set_deadline(the_store, name.text, 0, soon_ms, 0, NULL);
    case 6:
        return evb_clear_deadline(the_store, name.text, NULL);
    case 7:
        return evb_drop_due(the_store, NULL, NULL, NULL);
    case 8:
    case 9:
        move_clock(random_below(random, 4) ? STEP_MS : -STEP_MS);
        return 0;
    case 10:
    case 11:
        return add_some(name.text, random);
    default:
        return evb_create(the_store, name.text, &options, 0, NULL);
    }
}

START_TEST(they_agree_with_the_list_through_random_changes)
{
    uint64_t random = (uint64_t)_i;
    struct watched source = {.store = open_store("store")};
    struct watched copy = {.store = open_store("copy")};
    stop_clock();
    for (int step = 0; step < 300; step++) {
        require_agreement(&source, random_below(&random, 2));
        require_agreement(&copy, random_below(&random, 2));
        int code = change_at_random(&random);
        REQUIRE(!code || code == EVB_NOT_FOUND || code == EVB_EXISTS || code == EVB_INVALID, "%s",
                evb_last_error());
        if (random_below(&random, 8) == 0 && totals_of(the_store).filters)
            OK(evb_mirror(the_store, evb_store_location(copy.store), NULL));
        if (random_below(&random, 100) == 0) {
            remove_tree(evb_store_location(source.store));
            remove_tree(evb_store_location(copy.store));
        }
    }
    evb_store_close(source.store);
    evb_store_close(copy.store);
}
END_TEST

static void end_soon(size_t number)
{
    OK(evb_set_deadline(the_store, numbered(number).text, 0, (uint64_t)clock_ms() + STEP_MS, 0,
                        NULL));
}

START_TEST(a_damaged_filter_counts_and_is_never_due)
{
    stop_clock();
    create_many(the_store, 2);
    the_filter = open_numbered(the_store, 0, EVB_OPEN_READ_ONLY);
    evb_info info = info_of(the_filter, 0);
    end_soon(0);
    end_soon(1);
    SYS(unlink(file_of(the_filter, 0).text));
    ck_assert_uint_eq(totals_of(the_store).filters, 2);
    move_clock(STEP_MS);
    ck_assert_str_eq(names_of(the_store).names, "filter 0,");
    ck_assert(totals_of(the_store).filters == 1 && totals_of(the_store).bytes == info.bytes);

    flip_byte(catalog_of(the_store).text, 16); /* LMDB's magic number */
    FAILS(evb_store_totals(the_store, &(evb_totals)EVB_TOTALS_INIT), EVB_DAMAGED, "run repair");
    FAILS(evb_list_names(the_store, note_name, &(struct listing){0}), EVB_DAMAGED, "run repair");
}
END_TEST

START_TEST(a_passing_failure_does_not_keep_a_filter_from_being_due)
{
    stop_clock();
    create_many(the_store, 1);
    end_soon(0);
    move_clock(STEP_MS);
    short_of_descriptors = true;
    ck_assert(totals_of(the_store).filters == 1 && names_of(the_store).filters == 1);
    short_of_descriptors = false;
    ck_assert(totals_of(the_store).filters == 0 && names_of(the_store).filters == 0);
}
END_TEST

START_TEST(only_what_has_changed_is_read_again)
{
    stop_clock();
    create_many(the_store, NAMES);
    end_soon(0);
    the_filter = open_numbered(the_store, 1, 0);
    add_number(the_filter, 0);
    readings = 0;
    totals_of(the_store);
    ck_assert_uint_eq(readings, 1 + NAMES);

    readings = 0;
    add_number(the_filter, 1);
    ck_assert(totals_of(the_store).filters == NAMES && names_of(the_store).filters == NAMES);
    move_clock(STEP_MS);
    ck_assert_uint_eq(totals_of(the_store).filters, NAMES - 1);
    ck_assert_uint_eq(readings, 0);

    OK(evb_clear(the_store, numbered(2).text));
    readings = 0;
    totals_of(the_store);
    ck_assert_uint_eq(readings, 2);
}
END_TEST

static int drop_and_stop(void *context, const char *name)
{
    (void)context;
    OK(evb_drop(the_store, name));
    return totals_of(the_store).filters == NAMES - 2 ? -7 : 0;
}

START_TEST(a_visitor_may_call_the_library_and_end_the_work)
{
    create_many(the_store, NAMES);
    ck_assert_int_eq(evb_list_names(the_store, drop_and_stop, NULL), -7);
    ck_assert_uint_eq(names_of(the_store).filters, NAMES - 2);
}
END_TEST

static void create_count_and_drop(int index, void *context)
{
    (void)context;
    struct filter_name name = numbered((size_t)index);
    evb_options options = sized(EVB_FIXED, 100, 1e-2);
    for (int round = 0; round < 50; round++) {
        OK(evb_create(the_store, name.text, &options, 0, NULL));
        REQUIRE(totals_of(the_store).filters && strstr(names_of(the_store).names, name.text),
                "%s is missing", name.text);
        OK(evb_drop(the_store, name.text));
        REQUIRE(!strstr(names_of(the_store).names, name.text), "%s stays", name.text);
    }
}

START_TEST(each_thread_sees_its_own_changes)
{
    run_threads(4, create_count_and_drop, NULL);
    ck_assert_uint_eq(totals_of(the_store).bytes, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("totals");
    TCase *tests = add_store_case(suite, "totals");
    tcase_add_loop_test(tests, they_agree_with_the_list_through_random_changes, 1,
                        1 + sweep_size(4, 100));
    tcase_add_test(tests, a_damaged_filter_counts_and_is_never_due);
    tcase_add_test(tests, a_passing_failure_does_not_keep_a_filter_from_being_due);
    tcase_add_test(tests, only_what_has_changed_is_read_again);
    tcase_add_test(tests, a_visitor_may_call_the_library_and_end_the_work);
    tcase_add_test(add_store_case(suite, "threads"), each_thread_sees_its_own_changes);
    return suite;
}
