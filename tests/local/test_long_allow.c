/* Allow-lists so long that they are kept in a file, with later edits in the catalog. */
#include "local/storage/allow_list.h"
#include "local/storage/change.h"
#include "recovery/harm.h"
#include "support/in_memory.h"
#include <glob.h>

enum {
    LONG = MOST_ALLOW_RECORDS + 1,
    KEYS = LONG + 5000, /* all were added, so just the listed ones are absent */
    MOST_EDITS = 1024,
    HEAD_BYTES = 72
};

static bool listed[KEYS];

static size_t allow_files(const char *store)
{
    return count_files(scratch_path(store).text, ".allow", NULL);
}

static struct path the_file(void)
{
    struct catalog catalog;
    struct entry entry;
    OK(catalog_read(&catalog, evb_store_location(the_store)));
    OK(entry_get(&catalog, "seen", &entry));
    catalog_close(&catalog);
    REQUIRE(entry.allow_file, "the list is not in a file");
    return allow_file_path(evb_store_location(the_store), &entry);
}

static unsigned store_format(void)
{
    unsigned version = 0;
    OK(evb_store_format(the_store, &version));
    return version;
}

static void edit(bool adding, uint64_t first, size_t count)
{
    static bool changed[KEYS];
    evb_key *keys = make_keys(DECIMAL_KEYS, first, count);
    OK((adding ? evb_allow_add : evb_allow_remove)(the_filter, keys, count, changed));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(changed[i] == (listed[first + i] != adding), "wrong news of key %zu", i);
        listed[first + i] = adding;
    }
    free(keys);
}

static int tick_off(void *visited, const void *key, size_t size)
{
    char text[24] = {0};
    memcpy(text, key, size < sizeof text ? size : sizeof text - 1);
    unsigned long number = strtoul(text, NULL, 10);
    REQUIRE(number < KEYS && !((bool *)visited)[number], "the list gave '%s'", text);
    ((bool *)visited)[number] = true;
    return 0;
}

static void require_list(evb_filter *filter)
{
    static bool answers[KEYS];
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    OK(evb_check_many(filter, keys, KEYS, answers));
    free(keys);
    for (size_t i = 0; i < KEYS; i++)
        REQUIRE(answers[i] != listed[i] && (i % 97 || has_number(filter, i) != listed[i]),
                "key %zu is %s", i, listed[i] ? "listed but present" : "wrongly absent");
    memset(answers, 0, sizeof answers);
    OK(evb_allow_list(filter, tick_off, answers));
    ck_assert(memcmp(answers, listed, sizeof listed) == 0);
    ck_assert_uint_eq(info_of(filter, 0).allowed, count_true(listed, KEYS));
}

static void require_list_in(const char *store_name, const char *name)
{
    evb_store *store = open_store(store_name);
    evb_filter *filter = open_filter(store, name);
    require_list(filter);
    OK(evb_close(filter));
    OK(evb_verify(store, NULL, NULL, NULL));
    evb_store_close(store);
}

static void make_filter(evb_kind kind)
{
    memset(listed, 0, sizeof listed);
    create_the_filter(kind, KEYS, 1e-9);
    add_range(the_filter, 0, KEYS);
}

/* With edits of both sorts on top of the file. */
static void make_long_list(evb_kind kind)
{
    make_filter(kind);
    edit(true, 0, LONG);
    edit(false, 10, 5);
    edit(true, KEYS - 5, 5);
}

START_TEST(a_list_moves_to_a_file_when_it_passes_the_limit)
{
    make_filter(EVB_FIXED);
    edit(true, 0, LONG - 1);
    ck_assert(allow_files("store") == 0 && store_format() == 1);
    edit(true, LONG, 1);
    ck_assert(allow_files("store") == 1 && store_format() == 2);
    require_list_in("store", "seen");
    edit(false, 0, KEYS);
    ck_assert_uint_eq(allow_files("store"), 0);
    require_list_in("store", "seen");
}
END_TEST

START_TEST(another_handle_follows_every_edit)
{
    make_long_list(_i);
    evb_filter *other = open_filter(the_store, "seen");
    uint64_t seed = (uint64_t)_i;
    for (int step = 0; step < 30; step++) {
        size_t count = 1 + random_below(&seed, step % 10 ? 40 : 3000);
        uint64_t first = LONG - 100 + random_below(&seed, 200);
        edit(random_below(&seed, 2), first, count);
        for (uint64_t i = LONG - 200; i < LONG + 200; i++)
            REQUIRE(has_number(other, i) != listed[i], "step %d was missed", step);
        REQUIRE(add_number(other, first) == listed[first], "an add got the wrong answer");
        listed[first] = false;
        REQUIRE(has_number(the_filter, first), "an add left its key on the list");
    }
    require_list(other);
    require_list_in("store", "seen");
    ck_assert_uint_eq(allow_files("store"), 1);
    OK(evb_close(other));
}
END_TEST

START_TEST(the_file_is_written_anew_only_after_many_edits)
{
    make_filter(EVB_FIXED);
    edit(true, 0, LONG);
    struct path first = the_file();
    edit(false, 0, MOST_EDITS / 2);
    edit(true, LONG, MOST_EDITS / 2);
    ck_assert(strcmp(the_file().text, first.text) == 0);
    require_list(the_filter);
    ck_assert(add_number(the_filter, LONG - 1));
    listed[LONG - 1] = false;
    ck_assert(!exists(first.text) && allow_files("store") == 1);
    require_list_in("store", "seen");
}
END_TEST

static uint64_t generation(void)
{
    uint64_t now = 0;
    OK(evb_generation(the_filter, &now));
    return now;
}

START_TEST(a_batch_takes_its_keys_off_in_one_commit)
{
    static bool is_new[KEYS];
    make_long_list(EVB_FIXED);
    uint64_t before = generation();
    edit(false, 0, 1);
    uint64_t one_commit = generation() - before;
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    keys[LONG] = keys[1];
    before = generation();
    OK(evb_add_many(the_filter, keys, KEYS, is_new));
    free(keys);
    ck_assert_uint_eq(generation() - before, one_commit);
    ck_assert(memcmp(is_new, listed, sizeof listed) == 0);
    memset(listed, 0, sizeof listed);
    require_list_in("store", "seen");
}
END_TEST

/* The record that a key has left the file holds that key, so the catalog needs room for it. */
START_TEST(large_keys_leave_the_file)
{
    enum {
        LARGE = 12,
        BYTES = 1 << 20
    };
    static char zeros[BYTES];
    bool changed[LARGE];
    make_filter(EVB_FIXED);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, LONG);
    for (size_t i = 0; i < LARGE; i++)
        keys[i] = (evb_key){zeros, BYTES - i};
    OK(evb_allow_add(the_filter, keys, LONG, NULL));
    OK((_i ? evb_add_many : evb_allow_remove)(the_filter, keys, LARGE, changed));
    free(keys);
    ck_assert_uint_eq(count_true(changed, LARGE), LARGE);
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, LONG - LARGE);
}
END_TEST

START_TEST(a_run_of_batches_seldom_writes_the_file_anew)
{
    enum {
        BATCH = 1000
    };
    make_long_list(EVB_FIXED);
    int files = 0;
    for (uint64_t first = 0; first < 20 * BATCH; first += BATCH) {
        struct path last = the_file();
        ck_assert_uint_eq(add_range(the_filter, first, BATCH), count_true(listed + first, BATCH));
        memset(listed + first, 0, BATCH);
        files += !exists(last.text);
    }
    ck_assert(files >= 1 && files <= 5);
    require_list_in("store", "seen");
}
END_TEST

START_TEST(listed_keys_are_new_once_in_a_batch_that_makes_the_filter_grow)
{
    memset(listed, 0, sizeof listed);
    create_the_filter(EVB_GROWING, 3000, 1e-9);
    edit(true, 0, LONG);
    static bool is_new[KEYS];
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    OK(evb_add_many(the_filter, keys, KEYS, is_new));
    free(keys);
    ck_assert(count_true(is_new, KEYS) == KEYS && count_of(the_filter) == KEYS);
    memset(listed, 0, sizeof listed);
    require_list_in("store", "seen");
}
END_TEST

START_TEST(a_key_given_twice_or_in_another_case_counts_once)
{
    evb_options options = sized(EVB_FIXED, 1000, 1e-9);
    options.flags |= EVB_IGNORE_CASE;
    the_filter = create_filter(the_store, "seen", options);
    add_text(the_filter, "word");
    static bool changed[KEYS];
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    keys[0] = text_key("Word");
    keys[1] = text_key("wORD");
    keys[2] = keys[3] = (evb_key){NULL, 0};
    OK(evb_allow_add(the_filter, keys, KEYS, changed));
    ck_assert(changed[0] && !changed[1] && changed[2] && !changed[3]);
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, KEYS - 2);
    ck_assert(!has_text(the_filter, "WORD"));
    ck_assert(add_text(the_filter, "worD") && has_text(the_filter, "Word"));
    OK(evb_allow_remove(the_filter, keys, KEYS, changed));
    ck_assert(!changed[0] && !changed[1] && changed[2] && !changed[3]);
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 0);
    free(keys);
}
END_TEST

static void edit_until_killed(int microseconds, void *keys)
{
    die_after((uint64_t)microseconds);
    for (;;) {
        OK(evb_allow_add(the_filter, keys, KEYS, NULL));
        OK(evb_allow_remove(the_filter, keys, KEYS - 100, NULL));
    }
}

START_TEST(a_killed_edit_is_whole_or_absent)
{
    make_filter(EVB_FIXED);
    edit(true, 0, KEYS);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    uint64_t seed = 1;
    for (int round = 0; round < 12; round++) {
        await_death(start_worker(edit_until_killed, (int)random_below(&seed, 80000), keys));
        memset(listed, !has_number(the_filter, 0), KEYS - 100);
        require_list(the_filter);
    }
    free(keys);
    OK(repair());
    ck_assert_uint_eq(allow_files("store"), 1);
    require_list_in("store", "seen");
}
END_TEST

START_TEST(an_export_carries_the_list)
{
    make_long_list(EVB_GROWING);
    export_to(the_filter, scratch_path("export").text);
    OK(import_from(scratch_path("export").text, "again", 0));
    require_list_in("store", "again");
    OK(import_from(scratch_path("export").text, "seen", EVB_REPLACE));
    require_list(the_filter);
    ck_assert_uint_eq(allow_files("store"), 2);
}
END_TEST

static void mirror_and_compare(const char *name)
{
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    require_list_in("copy", name);
    ck_assert_uint_eq(allow_files("copy"), 1);
}

START_TEST(a_mirror_follows_the_list)
{
    make_long_list(EVB_FIXED);
    mirror_and_compare("seen");
    mirror_and_compare("seen");
    edit(false, 100, 1);
    mirror_and_compare("seen");
    edit(true, LONG, 2000);
    OK(evb_rename(the_store, "seen", "moved", 0));
    mirror_and_compare("moved");
    OK(evb_clear(the_store, "moved"));
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    ck_assert_uint_eq(allow_files("copy"), 0);
}
END_TEST

START_TEST(a_mirror_writes_its_lost_or_damaged_file_anew)
{
    make_long_list(EVB_FIXED);
    mirror_and_compare("seen");
    glob_t found;
    SYS(glob(scratch_path("copy/*.allow").text, 0, NULL, &found));
    const char *path = found.gl_pathv[0];
    if (_i)
        flip_byte(path, size_of(path) / 2);
    else
        SYS(unlink(path));
    globfree(&found);
    mirror_and_compare("seen");
}
END_TEST

START_TEST(the_list_outlives_a_rename_a_grow_and_a_repair)
{
    make_long_list(EVB_FIXED);
    OK(evb_rename(the_store, "seen", "moved", 0));
    OK(evb_grow(the_store, "moved"));
    add_range(the_filter, KEYS, 1000);
    OK(repair());
    ck_assert_int_eq(lines_heard(), 0);
    require_list(the_filter);
    require_list_in("store", "moved");
}
END_TEST

START_TEST(the_file_ends_with_its_filter)
{
    make_long_list(EVB_FIXED);
    OK(evb_close(create_filter(the_store, "fresh", sized(EVB_FIXED, 1000, 1e-4))));
    OK(_i == 0   ? evb_drop(the_store, "seen")
       : _i == 1 ? evb_clear(the_store, "seen")
                 : evb_rename(the_store, "fresh", "seen", EVB_REPLACE));
    ck_assert_uint_eq(allow_files("store"), 0);
    ck_assert(_i == 0 || info_of(the_filter, 0).allowed == 0);
    OK(verify(NULL));
}
END_TEST

static void require_repair_to_drop_the_list(void)
{
    ck_assert_int_eq(verify(NULL), EVB_DAMAGED);
    HEARD(".allow");
    ck_assert_int_eq(repair(), EVB_DAMAGED);
    HEARD("allow-list is lost");
    memset(listed, 0, sizeof listed);
    require_list(the_filter);
    require_list_in("store", "seen");
    ck_assert_uint_eq(allow_files("store"), 0);
}

START_TEST(a_missing_cut_or_padded_file_is_an_error)
{
    make_long_list(EVB_FIXED);
    struct path path = the_file();
    off_t size = (off_t)size_of(path.text);
    const off_t sizes[] = {0, HEAD_BYTES - 1, size - 1, size + 1};
    OK(evb_close(the_filter));
    SYS(_i < LENGTH(sizes) ? truncate(path.text, sizes[_i]) : unlink(path.text));
    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, path.text);
    ck_assert_int_eq(verify(NULL), EVB_DAMAGED);
    ck_assert_int_eq(repair(), EVB_DAMAGED);
    HEARD("allow-list is lost");
    the_filter = open_filter(the_store, "seen");
    memset(listed, 0, sizeof listed);
    require_list_in("store", "seen");
}
END_TEST

START_TEST(each_damaged_byte_of_the_head_is_an_error)
{
    make_long_list(EVB_FIXED);
    struct path path = the_file();
    for (uint64_t at = 0; at < HEAD_BYTES; at++) {
        flip_byte(path.text, at);
        FAILS(evb_open(the_store, "seen", 0, &(evb_filter *){NULL}), EVB_DAMAGED, path.text);
        flip_byte(path.text, at);
    }
    require_list_in("store", "seen");
}
END_TEST

/* An open reads only the head, so a check may miss a listed key. It must hide no other. */
START_TEST(damage_past_the_head_hides_no_key_and_is_never_copied)
{
    make_long_list(EVB_FIXED);
    struct path path = the_file();
    const uint64_t parts[] = {HEAD_BYTES, size_of(path.text) / 4, size_of(path.text) - PAGE};
    fill_bytes(path.text, parts[_i / 2], _i % 2 ? 0xff : 0, PAGE);
    for (uint64_t i = 0; i < KEYS; i++)
        REQUIRE(has_number(the_filter, i) || listed[i], "key %" PRIu64 " is wrongly absent", i);
    FAILS(evb_allow_list(the_filter, tick_off, NULL), EVB_DAMAGED, path.text);
    FAILS(evb_mirror(the_store, scratch_path("copy").text, NULL), EVB_DAMAGED, path.text);
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    FAILS(evb_export(the_filter, sink), EVB_DAMAGED, path.text);
    close(sink);
    evb_key *keys = make_keys(DECIMAL_KEYS, LONG, 2000);
    FAILS(evb_allow_add(the_filter, keys, 2000, NULL), EVB_DAMAGED, path.text);
    free(keys);
    require_repair_to_drop_the_list();
}
END_TEST

START_TEST(a_lost_catalog_leaves_the_file_aside)
{
    make_long_list(EVB_FIXED);
    SYS(unlink(CATALOG));
    OK(repair());
    ck_assert_uint_eq(allow_files("store"), 0);
    ck_assert_uint_eq(count_files(scratch_path("store").text, ".aside", NULL), 1);
    require_keys_in("seen", KEYS);
}
END_TEST

/* As release 1.0 keeps a list of any length. */
static void list_in_records(size_t count)
{
    struct keylist list = {0};
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, count);
    for (size_t i = 0; i < count; i++)
        OK(keylist_append(&list, keys[i]));
    struct catalog catalog;
    struct entry before;
    OK(catalog_write(&catalog, evb_store_location(the_store), allowed_growth(count, list.size)));
    OK(entry_get(&catalog, "seen", &before));
    struct entry after = before;
    OK(allow_list_store(&catalog, &after, &list, false));
    OK(change_commit(&catalog, (struct change){.before = &before, .after = &after}));
    catalog_close(&catalog);
    memset(listed, true, count);
    free(list.bytes);
    free(keys);
}

START_TEST(a_long_list_of_records_stays_version_1_until_it_is_added_to)
{
    make_filter(EVB_FIXED);
    list_in_records(LONG + 100);
    edit(false, 0, 10);
    require_list_in("store", "seen");
    ck_assert(allow_files("store") == 0 && store_format() == 1);
    edit(true, KEYS - 1, 1);
    ck_assert(allow_files("store") == 1 && store_format() == 2);
    require_list_in("store", "seen");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("long allow-lists");
    TCase *tests = add_store_case(suite, "long allow-lists");
    tcase_add_test(tests, a_list_moves_to_a_file_when_it_passes_the_limit);
    add_test_of_each_kind(tests, another_handle_follows_every_edit);
    tcase_add_test(tests, the_file_is_written_anew_only_after_many_edits);
    tcase_add_test(tests, a_batch_takes_its_keys_off_in_one_commit);
    tcase_add_loop_test(tests, large_keys_leave_the_file, 0, 2);
    tcase_add_test(tests, a_run_of_batches_seldom_writes_the_file_anew);
    tcase_add_test(tests, listed_keys_are_new_once_in_a_batch_that_makes_the_filter_grow);
    tcase_add_test(tests, a_key_given_twice_or_in_another_case_counts_once);
    tcase_add_test(tests, a_killed_edit_is_whole_or_absent);
    tcase_add_test(tests, an_export_carries_the_list);
    tcase_add_test(tests, a_mirror_follows_the_list);
    tcase_add_loop_test(tests, a_mirror_writes_its_lost_or_damaged_file_anew, 0, 2);
    tcase_add_test(tests, the_list_outlives_a_rename_a_grow_and_a_repair);
    tcase_add_loop_test(tests, the_file_ends_with_its_filter, 0, 3);
    tcase_add_loop_test(tests, a_missing_cut_or_padded_file_is_an_error, 0, 5);
    tcase_add_test(tests, each_damaged_byte_of_the_head_is_an_error);
    tcase_add_loop_test(tests, damage_past_the_head_hides_no_key_and_is_never_copied, 0, 6);
    tcase_add_test(tests, a_lost_catalog_leaves_the_file_aside);
    tcase_add_test(tests, a_long_list_of_records_stays_version_1_until_it_is_added_to);
    return suite;
}
