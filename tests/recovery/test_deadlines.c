/* Deadlines of whole filters. tests/compat has what the older releases do to their records. */
#include <sys/file.h>

#include "harm.h"
#include "local/storage/allow_list.h"
#include "support/clock.h"

static evb_store *copy;

static void make(const char *name)
{
    evb_filter *filter = create_filter(the_store, name, sized(EVB_GROWING, 10, 1e-9));
    add_range(filter, 0, 5);
    OK(evb_close(filter));
}

static uint64_t end_in(const char *name, int64_t ms)
{
    uint64_t at_ms = (uint64_t)(clock_ms() + ms);
    OK(evb_set_deadline(the_store, name, 0, at_ms, 0, NULL));
    return at_ms;
}

static uint64_t deadline_of(evb_filter *filter)
{
    uint64_t at_ms = 1;
    OK(evb_deadline(filter, &at_ms));
    REQUIRE(info_of(filter, 0).deadline_ms == at_ms, "evb_info has another deadline");
    return at_ms;
}

static uint64_t deadline_in(evb_store *store, const char *name)
{
    evb_filter *filter = open_filter(store, name);
    uint64_t at_ms = deadline_of(filter);
    OK(evb_close(filter));
    return at_ms;
}

static int append_name(void *names, const char *name)
{
    (void)stpcpy(stpcpy(strchr(names, '\0'), name), " ");
    return 0;
}

static int append_listed(void *names, const char *name, const evb_info *info, const char *problem)
{
    (void)info;
    (void)problem;
    return append_name(names, name);
}

static void require_dropped(evb_store *store, const char *expected)
{
    char names[100] = "";
    OK(evb_drop_due(store, NULL, append_name, names));
    ck_assert_str_eq(names, expected);
}

static void require_listed(evb_store *store, const char *expected)
{
    char names[100] = "";
    OK(evb_list(store, append_listed, names));
    ck_assert_str_eq(names, expected);
}

static int count_record(void *count, evb_key key, evb_key value)
{
    (void)key;
    (void)value;
    ++*(size_t *)count;
    return 0;
}

/* Stale ones too. */
static size_t records_in(evb_store *store)
{
    struct catalog catalog;
    size_t by_name = 0;
    size_t by_time = 0;
    OK(catalog_read(&catalog, evb_store_location(store)));
    OK(record_each(&catalog, (evb_key){"d", 1}, count_record, &by_name));
    OK(record_each(&catalog, (evb_key){"t", 1}, count_record, &by_time));
    catalog_close(&catalog);
    ck_assert_uint_eq(by_name, by_time);
    return by_name;
}

static void begin(void)
{
    stop_clock();
    create_the_filter(EVB_GROWING, 10, 1e-9);
    add_range(the_filter, 0, 5);
    copy = open_store("copy");
}

static void end(void)
{
    evb_store_close(copy);
}

static void mirror(void)
{
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
}

START_TEST(conditions_decide_whether_it_is_set)
{
    static const struct {
        unsigned flags;
        const char *sets; /* if it has none, and if the new one is earlier, the same or later */
    } cases[] = {{0, "yyyy"},
                 {EVB_IF_NO_DEADLINE, "ynnn"},
                 {EVB_IF_DEADLINE, "nyyy"},
                 {EVB_IF_LATER, "nnny"},
                 {EVB_IF_EARLIER, "yynn"},
                 {EVB_IF_EARLIER | EVB_IF_DEADLINE, "nynn"}};
    uint64_t at_ms = (uint64_t)clock_ms() + 100;
    for (int i = 0; i < 4 * LENGTH(cases); i++) {
        bool set = false;
        OK(evb_clear_deadline(the_store, "seen", NULL));
        uint64_t old_ms = i % 4 ? end_in("seen", 102 - i % 4) : 0;
        OK(evb_set_deadline(the_store, "seen", 0, at_ms, cases[i / 4].flags, &set));
        REQUIRE(set == (cases[i / 4].sets[i % 4] == 'y'), "case %d", i);
        ck_assert_uint_eq(deadline_of(the_filter), set ? at_ms : old_ms);
        ck_assert_uint_eq(records_in(the_store), set || old_ms);
    }
    for (int i = 0; i < 2; i++) {
        bool had_one = false;
        OK(evb_clear_deadline(the_store, "seen", &had_one));
        ck_assert(had_one == !i);
    }
    unsigned version = 0;
    OK(evb_store_format(the_store, &version));
    ck_assert_uint_eq(version, 1);
}
END_TEST

START_TEST(misuse_is_refused)
{
    evb_store *reader = NULL;
    FAILS(evb_set_deadline(the_store, "seen", 0, 0, 0, NULL), EVB_INVALID, "1970");
    FAILS(evb_set_deadline(the_store, "seen", 0, UINT64_MAX, 0, NULL), EVB_INVALID, "1970");
    FAILS(evb_set_deadline(the_store, "seen", 0, 1, EVB_REPLACE, NULL), EVB_INVALID, "flags");
    FAILS(evb_set_deadline(the_store, "seen", 0, 1, EVB_IF_LATER | EVB_IF_EARLIER, NULL),
          EVB_INVALID, "conditions");
    FAILS(evb_set_deadline(the_store, "seen", 0, 1, EVB_IF_NO_DEADLINE | EVB_IF_LATER, NULL),
          EVB_INVALID, "conditions");
    FAILS(evb_set_deadline(the_store, NULL, 0, 1, 0, NULL), EVB_INVALID, "name");
    FAILS(evb_set_deadline(the_store, "other", 0, 1, 0, NULL), EVB_NOT_FOUND, "other");
    FAILS(evb_set_deadline(copy, "seen", 0, 1, 0, NULL), EVB_NOT_FOUND, "seen");
    FAILS(evb_clear_deadline(NULL, "seen", NULL), EVB_INVALID, "NULL");
    FAILS(evb_deadline(the_filter, NULL), EVB_INVALID, "NULL");
    FAILS(evb_drop_due(the_store, "", NULL, NULL), EVB_INVALID, "name");
    OK(evb_drop_due(copy, "seen", NULL, NULL));
    require_dropped(copy, "");
    ck_assert(!exists(evb_store_location(copy)));

    end_in("seen", 0);
    OK(evb_store_open(evb_store_location(the_store), EVB_OPEN_READ_ONLY, &reader));
    FAILS(evb_set_deadline(reader, "seen", 0, 1, 0, NULL), EVB_READ_ONLY, "deadline");
    FAILS(evb_clear_deadline(reader, "seen", NULL), EVB_READ_ONLY, "deadline");
    FAILS(evb_drop_due(reader, NULL, NULL, NULL), EVB_READ_ONLY, "deadline");
    require_listed(reader, "");
    evb_store_close(reader);
}
END_TEST

START_TEST(it_lasts_while_the_filter_keeps_its_name_and_keys)
{
    OK(evb_create(the_store, "fixed", (evb_options[]){sized(EVB_FIXED, 10, 1e-4)}, 0, NULL));
    uint64_t at_ms = end_in("seen", 100);
    end_in("fixed", 100);
    add_range(the_filter, 5, 5000);
    ck_assert_uint_gt(info_of(the_filter, 0).file_count, 1);
    allow_text(the_filter, "allowed");
    OK(evb_sync_mark(the_filter, "mark", 0));
    OK(evb_grow(the_store, "fixed"));
    OK(evb_rename(the_store, "seen", "seen", EVB_REPLACE));
    OK(evb_rename(the_store, "seen", "moved", EVB_KEEP_DEADLINE));
    OK(repair());
    ck_assert_int_eq(lines_heard(), 0);
    ck_assert_uint_eq(deadline_of(the_filter), at_ms);
    move_clock(99);
    require_dropped(the_store, "");
    move_clock(1);
    require_dropped(the_store, "fixed moved ");
    FAILS(evb_add(the_filter, "a", 1, NULL), EVB_DROPPED, NULL);
    ck_assert_uint_eq(segments_on_disk() + records_in(the_store), 0);
}
END_TEST

enum {
    IMPORT,
    BUILD,
    RENAME,
    CREATE,
    WAYS_IN
};

/* Puts a filter with the keys 0 to 4 under the name "seen". */
static void take_the_name(int way, unsigned flags)
{
    struct test_path saved = scratch_path("export");
    evb_options options = sized(EVB_STATIC, 0, 1e-9);
    evb_builder *builder = NULL;
    if (way == IMPORT || way == RENAME) {
        make("other");
        end_in("other", 50);
    }
    if (way == IMPORT) {
        evb_filter *other = open_filter(the_store, "other");
        export_to(other, saved.text);
        OK(evb_close(other));
        OK(evb_drop(the_store, "other"));
        OK(import_from(saved.text, "seen", flags));
    } else if (way == BUILD) {
        evb_key *keys = make_keys(DECIMAL_KEYS, 0, 5);
        OK(evb_builder_open(the_store, "seen", &options, 1 << 20, flags, &builder));
        OK(evb_builder_add(builder, keys, 5));
        OK(evb_builder_finish(builder, 1, NULL, NULL));
        evb_builder_close(builder);
        free(keys);
    } else if (way == RENAME) {
        OK(evb_rename(the_store, "other", "seen", flags));
    } else {
        make("seen");
    }
}

static void require_no_deadline_left(void)
{
    ck_assert_uint_eq(deadline_in(the_store, "seen") + records_in(the_store), 0);
    move_clock(DAY_MS);
    require_dropped(the_store, "");
    require_listed(the_store, "seen ");
    ck_assert_uint_eq(segments_on_disk(), 1);
}

START_TEST(a_swap_ends_it_and_handles_follow)
{
    end_in("seen", _i % 2 ? 100 : 0);
    take_the_name(_i / 2, EVB_REPLACE);
    ck_assert_uint_eq(deadline_of(the_filter), 0);
    require_no_deadline_left();
}
END_TEST

START_TEST(a_clear_or_a_rename_ends_it)
{
    end_in("seen", 100);
    OK(_i ? evb_clear(the_store, "seen") : evb_rename(the_store, "seen", "moved", 0));
    ck_assert_uint_eq(deadline_of(the_filter), 0);
    OK(_i ? 0 : evb_rename(the_store, "moved", "seen", EVB_KEEP_DEADLINE));
    require_no_deadline_left();
}
END_TEST

START_TEST(the_name_of_a_filter_that_is_due_is_free)
{
    add_text(the_filter, "old");
    end_in("seen", 0);
    take_the_name(_i, 0);
    FAILS(evb_add(the_filter, "a", 1, NULL), EVB_DROPPED, NULL);
    require_keys_in("seen", 5);
    evb_filter *next = open_filter(the_store, "seen");
    ck_assert(!has_text(next, "old"));
    OK(evb_close(next));
    require_no_deadline_left();
}
END_TEST

START_TEST(a_filter_that_is_due_is_not_found_and_its_handles_work)
{
    evb_filter *filter = NULL;
    make("stays");
    end_in("seen", 0);
    uint64_t before = fingerprint(evb_store_location(the_store));
    FAILS(evb_open(the_store, "seen", 0, &filter), EVB_NOT_FOUND, "deadline has passed");
    FAILS(evb_clear(the_store, "seen"), EVB_NOT_FOUND, "deadline");
    FAILS(evb_grow(the_store, "seen"), EVB_NOT_FOUND, "deadline");
    FAILS(evb_rename(the_store, "seen", "stays", EVB_REPLACE), EVB_NOT_FOUND, "deadline");
    FAILS(evb_clear_deadline(the_store, "seen", NULL), EVB_NOT_FOUND, "deadline");
    FAILS(evb_set_deadline(the_store, "seen", 0, INT64_MAX, 0, NULL), EVB_NOT_FOUND, "deadline");
    OK(evb_drop_due(the_store, "stays", NULL, NULL));
    require_listed(the_store, "stays ");
    OK(verify(NULL));
    ck_assert_uint_eq(fingerprint(evb_store_location(the_store)), before);

    add_range(the_filter, 5, 5000);
    uint64_t id = info_of(the_filter, 0).id;
    FAILS(evb_set_deadline(the_store, "stays", id, 1, 0, NULL), EVB_NOT_FOUND, "another");
    OK(evb_set_deadline(the_store, "seen", id, (uint64_t)clock_ms() + 1, 0, NULL));
    require_keys_in("seen", 5005);

    move_clock(1);
    if (_i) {
        OK(repair());
        HEARD("seen: dropped, as its deadline has passed");
    } else {
        FAILS(evb_drop(the_store, "seen"), EVB_NOT_FOUND, "deadline");
    }
    ck_assert_uint_eq(segments_on_disk(), 1);
}
END_TEST

static int lock_the_store(void)
{
    int fd = open(evb_store_location(the_store), O_RDONLY | O_CLOEXEC);
    SYS(flock(fd, LOCK_EX));
    return fd;
}

START_TEST(finding_none_due_takes_no_lock)
{
    end_in("seen", 1);
    setenv("EVERBLOOM_LOCK_TIMEOUT", "1", 1);
    int fd = lock_the_store();
    require_dropped(the_store, "");
    move_clock(1);
    FAILS(evb_drop_due(the_store, NULL, NULL, NULL), EVB_TIMEOUT, NULL);
    close(fd);
}
END_TEST

static int swap_the_next(void *way, const char *name)
{
    ck_assert_str_eq(name, "first");
    if (*(int *)way < CREATE)
        take_the_name(*(int *)way, EVB_REPLACE);
    else if (*(int *)way == CREATE)
        take_the_name(CREATE, 0);
    else
        OK(evb_set_deadline(the_store, "seen", info_of(the_filter, 0).id, INT64_MAX, 0, NULL));
    return 0;
}

START_TEST(what_changed_since_it_was_found_due_stays)
{
    make("first");
    end_in("first", -1);
    end_in("seen", 0);
    OK(evb_drop_due(the_store, NULL, swap_the_next, &_i));
    require_listed(the_store, "seen ");
    require_keys_in("seen", 5);
}
END_TEST

static int stop_at_once(void *context, const char *name)
{
    (void)context;
    (void)name;
    return -7;
}

START_TEST(filters_go_in_order_of_time_and_a_visitor_can_stop_that)
{
    static const char *const names[] = {"c", "a", "d", "b"};
    for (int i = 0; i < LENGTH(names); i++) {
        make(names[i]);
        end_in(names[i], (int64_t)1 << 8 * i);
    }
    move_clock(1 << 16);
    ck_assert_int_eq(evb_drop_due(the_store, NULL, stop_at_once, NULL), -7);
    require_dropped(the_store, "a d ");
    require_listed(the_store, "b seen ");
}
END_TEST

START_TEST(a_catalog_from_a_backup_drops_nothing)
{
    evb_filter *filter = NULL;
    end_in("seen", 100);
    copy_file(CATALOG, scratch_path("backup").text);
    OK(evb_clear_deadline(the_store, "seen", NULL));
    copy_file(scratch_path("backup").text, CATALOG);
    move_clock(100);
    FAILS(evb_open(the_store, "seen", 0, &filter), EVB_DAMAGED, "run repair");
    FAILS(evb_create(the_store, "seen", (evb_options[]){EVB_OPTIONS_INIT}, 0, NULL), EVB_EXISTS,
          NULL);
    FAILS(evb_set_deadline(the_store, "seen", 0, 1, 0, NULL), EVB_DAMAGED, "run repair");
    require_dropped(the_store, "");
    OK(repair());
    HEARD("deadlines that no longer apply");
    require_keys_in("seen", 5);
    require_no_deadline_left();
}
END_TEST

START_TEST(a_damaged_filter_stays_and_holds_up_no_other)
{
    make("sound");
    struct test_path file = file_of(the_filter, 0);
    end_in("seen", -1);
    end_in("sound", 0);
    SYS(unlink(file.text));
    if (_i) /* not damage, but an error each time that it is opened */
        SYS(symlink(file.text, file.text));
    FAILS(evb_drop_due(the_store, NULL, NULL, NULL), _i ? EVB_IO : 0, _i ? "seen" : NULL);
    ck_assert_uint_eq(records_in(the_store), 1);
    (void)unlink(file.text);
    FAILS(verify(NULL), EVB_DAMAGED, NULL);
    OK(evb_drop(the_store, "seen"));
    ck_assert_uint_eq(records_in(the_store), 0);
}
END_TEST

START_TEST(it_outlasts_a_lost_allow_list_but_not_a_lost_catalog)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, NEVER_ADDED, 50001);
    OK(evb_allow_add(the_filter, keys, 50001, NULL));
    free(keys);
    uint64_t at_ms = end_in("seen", 100);
    struct catalog catalog;
    struct entry entry;
    OK(catalog_read(&catalog, evb_store_location(the_store)));
    OK(entry_get(&catalog, "seen", &entry));
    catalog_close(&catalog);
    SYS(unlink(allow_file_path(evb_store_location(the_store), &entry).text));
    FAILS(repair(), EVB_DAMAGED, "allow-list");
    ck_assert_uint_eq(deadline_in(the_store, "seen"), at_ms);
    SYS(unlink(CATALOG));
    OK(repair());
    require_no_deadline_left();
}
END_TEST

/* As a job does that unpacks its store at each run. The first commit in a copy starts an epoch. */
START_TEST(it_outlasts_more_copies_than_the_history_holds)
{
    uint64_t at_ms = end_in("seen", 100);
    for (int i = 0; i <= MAX_EPOCHS; i++) {
        copy_file(CATALOG, scratch_path("unpacked").text);
        SYS(rename(scratch_path("unpacked").text, CATALOG));
        OK(evb_sync_mark(the_filter, i % 2 ? "odd" : "even", 0));
    }
    ck_assert_uint_eq(deadline_in(the_store, "seen"), at_ms);
}
END_TEST

START_TEST(a_mirror_carries_each_change)
{
    make("goes");
    end_in("goes", 100);
    mirror();
    evb_filter *reader = NULL;
    OK(evb_open(copy, "seen", EVB_OPEN_READ_ONLY, &reader));
    for (int64_t ms = 300; ms >= 200; ms -= 100) {
        uint64_t at_ms = end_in("seen", ms);
        for (int pass = 0; pass < 2; pass++) {
            mirror();
            ck_assert_uint_eq(deadline_of(reader), at_ms);
        }
    }
    OK(evb_rename(the_store, "seen", "moved", EVB_KEEP_DEADLINE));
    OK(evb_drop(the_store, "goes"));
    mirror();
    ck_assert_uint_eq(deadline_of(reader), deadline_of(the_filter));
    ck_assert_uint_eq(records_in(copy), 1);
    OK(evb_clear_deadline(the_store, "moved", NULL));
    mirror();
    ck_assert_uint_eq(deadline_of(reader) + records_in(copy), 0);
    OK(evb_close(reader));
}
END_TEST

START_TEST(a_mirror_hides_what_is_due_and_drops_it_once_promoted)
{
    make("stays");
    end_in("seen", 100);
    mirror();
    move_clock(100);
    uint64_t before = fingerprint(evb_store_location(copy));
    require_listed(copy, "stays ");
    require_dropped(copy, "");
    OK(evb_drop_due(copy, "seen", NULL, NULL));
    FAILS(evb_drop(copy, "seen"), EVB_NOT_FOUND, "deadline");
    OK(evb_repair(copy, NULL, NULL));
    ck_assert_uint_eq(fingerprint(evb_store_location(copy)), before);
    mirror();

    evb_store *restored = open_store("restored");
    OK(evb_mirror(copy, evb_store_location(restored), NULL));
    OK(evb_clear(restored, "stays"));
    require_dropped(restored, "seen ");
    evb_store_close(restored);
}
END_TEST

/* What release 1.1's changes do to the catalog. */
static void change_unaware(evb_store *store, int how)
{
    struct catalog catalog;
    struct entry entry;
    OK(catalog_write(&catalog, evb_store_location(store), 0));
    OK(entry_get(&catalog, "seen", &entry));
    struct history *history = &catalog.store.history;
    if (how == 0) { /* a rename and back */
        entry.generation = history_commits(history) + 1;
        OK(entry_put(&catalog, &entry));
    } else if (how == 1) { /* a mirror pass, and then a write */
        history->epochs[history->length - 1].copied_ms++;
        history->home = 0;
    } else { /* the same, from a store that was promoted from this one */
        OK(history_start_epoch(history, 0));
        history->epochs[history->length - 1].copied_ms = 1;
        history->home = 0;
    }
    OK(catalog_commit(&catalog));
    catalog_close(&catalog);
}

START_TEST(a_stale_record_drops_nothing_and_is_deleted)
{
    make("other");
    end_in("seen", 100);
    change_unaware(the_store, _i % 3);
    ck_assert_uint_eq(deadline_in(the_store, "seen"), 0);
    OK(verify(NULL));
    end_in("other", _i < 3 ? 50 : 200); /* which must not bring the first back */
    ck_assert_uint_eq(deadline_in(the_store, "seen"), 0);
    move_clock(_i < 3 ? 100 : 0);
    if (_i < 3)
        require_dropped(the_store, "other ");
    else
        OK(repair());
    ck_assert_uint_eq(records_in(the_store), _i >= 3);
    require_keys_in("seen", 5);
}
END_TEST

/* One puts a filter in the place of one that is due, and the others drop what is due. */
static void race(int index, void *finished)
{
    for (int i = 0; !index && i < sweep_size(20, 300); i++) {
        end_in("seen", 0);
        take_the_name(i % 2 ? CREATE : RENAME, EVB_REPLACE);
        require_keys_in("seen", 5);
    }
    if (!index)
        *(atomic_bool *)finished = true;
    for (; !*(atomic_bool *)finished; sys_sleep_us(200)) /* or the first seldom gets the lock */
        OK(evb_drop_due(the_store, index % 2 ? NULL : "seen", NULL, NULL));
}

START_TEST(no_racing_drop_takes_the_next_filter)
{
    run_workers(3, race, shared_memory(sizeof(atomic_bool)));
    require_no_deadline_left();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("deadlines");
    TCase *tests = add_store_case(suite, "deadlines");
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, conditions_decide_whether_it_is_set);
    tcase_add_test(tests, misuse_is_refused);
    tcase_add_test(tests, it_lasts_while_the_filter_keeps_its_name_and_keys);
    tcase_add_loop_test(tests, a_swap_ends_it_and_handles_follow, 0, 2 * CREATE);
    tcase_add_loop_test(tests, a_clear_or_a_rename_ends_it, 0, 2);
    tcase_add_loop_test(tests, the_name_of_a_filter_that_is_due_is_free, 0, WAYS_IN);
    tcase_add_loop_test(tests, a_filter_that_is_due_is_not_found_and_its_handles_work, 0, 2);
    tcase_add_test(tests, finding_none_due_takes_no_lock);
    tcase_add_loop_test(tests, what_changed_since_it_was_found_due_stays, 0, WAYS_IN + 1);
    tcase_add_test(tests, filters_go_in_order_of_time_and_a_visitor_can_stop_that);
    tcase_add_test(tests, a_catalog_from_a_backup_drops_nothing);
    tcase_add_loop_test(tests, a_damaged_filter_stays_and_holds_up_no_other, 0, 2);
    tcase_add_test(tests, it_outlasts_a_lost_allow_list_but_not_a_lost_catalog);
    tcase_add_test(tests, it_outlasts_more_copies_than_the_history_holds);
    tcase_add_test(tests, a_mirror_carries_each_change);
    tcase_add_test(tests, a_mirror_hides_what_is_due_and_drops_it_once_promoted);
    tcase_add_loop_test(tests, a_stale_record_drops_nothing_and_is_deleted, 0, 6);
    tcase_add_test(tests, no_racing_drop_takes_the_next_filter);
    return suite;
}
