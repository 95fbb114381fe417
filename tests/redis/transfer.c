/* Export and import, between local stores and a server, and the stored format itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "hooks.h"
#include "stored.h"
#include "support/clock.h"
#include "support/files.h"

static struct server *server;
static evb_store *store;
static evb_store *local;

static void set_up(void)
{
    server = start_server();
    store = connect_to(server);
    local = open_store("local");
}

static void tear_down(void)
{
    evb_store_close(store);
    evb_store_close(local);
    end_hooks();
}

/* An export of a local filter with keys 0 to 999, in the file "export". */
static void make_export(evb_kind kind, uint64_t capacity)
{
    evb_filter *filter = create_filter(local, "source", sized(kind, capacity, 1e-9));
    add_range(filter, 0, 1000);
    export_to(filter, "export");
    OK(evb_close(filter));
    OK(evb_drop(local, "source"));
}

static void require_equal_exports(evb_filter *left, evb_filter *right)
{
    export_to(left, "left");
    export_to(right, "right");
    size_t left_size = 0;
    size_t right_size = 0;
    unsigned char *left_bytes = read_whole_file(scratch_path("left").text, &left_size);
    unsigned char *right_bytes = read_whole_file(scratch_path("right").text, &right_size);
    ck_assert_uint_eq(left_size, right_size);
    ck_assert(memcmp(left_bytes, right_bytes, left_size) == 0);
    free(left_bytes);
    free(right_bytes);
}

static const struct {
    uint64_t capacity;
    double error_rate;
    unsigned flags;
} SIZINGS[] = {
    {1, 0.5, 0},
    {5000, 1e-2, 0},
    {200000, 1e-4, EVB_COMPACT | EVB_IGNORE_CASE},
    {200000, 1e-4, EVB_FAST},
    {200000, 1e-3, EVB_FAST | EVB_RANDOM_SEED},
    {100000, 1e-15, EVB_RANDOM_SEED},
    {10000000, 1e-4, 0}, /* more than is copied at once */
};

START_TEST(a_server_and_a_local_store_set_the_same_bits)
{
    evb_options options = sized(EVB_FIXED, SIZINGS[_i].capacity, SIZINGS[_i].error_rate);
    options.flags = SIZINGS[_i].flags;
    evb_filter *here = create_filter(local, "seen", options);
    add_styled(here, URL_KEYS, 0, 3000);
    OK(evb_sync_mark(here, "row 3000", 0));
    export_to(here, "export");
    OK(import_from(store, "seen", "export", 0));
    evb_filter *there = open_filter(store, "seen");
    require_equal_exports(here, there);
    redisReply *entry = ask(server, "HGET " CATALOG " filter:seen");
    ck_assert_int_eq(entry->str[VERSION_AT], options.flags & EVB_FAST ? 2 : 1);

    ck_assert_uint_eq(find_styled(there, URL_KEYS, 0, 3000), 3000);
    ck_assert_uint_eq(add_range(there, 0, 3000), add_range(here, 0, 3000));
    ck_assert_int_eq(add_text(there, "Mixed Case"), add_text(here, "Mixed Case"));
    ck_assert_uint_eq(find_range(there, NEVER_ADDED, 3000), find_range(here, NEVER_ADDED, 3000));
    ck_assert_double_eq(info_of(there, EVB_READ_BITS).fill, info_of(here, EVB_READ_BITS).fill);
    export_to(there, "export");
    OK(import_from(local, "back", "export", 0));
    evb_filter *back = open_filter(local, "back");
    require_equal_exports(here, back);
    OK(evb_close(back));
    OK(evb_close(there));
    OK(evb_close(here));
}
END_TEST

/* Both stores then have the time at which the samples were begun. */
static void stop_clocks(void)
{
    stop_clock();
    move_server_clock(clock_ms() - server_ms(server));
}

static void move_clocks(int64_t milliseconds)
{
    move_clock(milliseconds);
    move_server_clock(milliseconds);
}

static evb_filter *copy_to(evb_store *target, const char *name, evb_filter *source)
{
    export_to(source, "export");
    OK(import_from(target, name, "export", 0));
    return open_filter(target, name);
}

/* The keys below `keys` are in `here`. A segment on the server is filled, and a later one made. */
static void require_round_trip(evb_filter *here, uint64_t keys)
{
    enum {
        FIRST = 10000,
        MORE = 3000
    };
    evb_filter *there = copy_to(store, "seen", here);
    ck_assert_uint_eq(find_range(there, 0, keys), keys);
    ck_assert_uint_eq(count_of(there), count_of(here));
    ck_assert_uint_eq(info_of(there, 0).old_part_count, info_of(here, 0).old_part_count);
    ck_assert_double_eq(info_of(there, EVB_READ_BITS).fill, info_of(here, EVB_READ_BITS).fill);
    uint64_t segments = stored_filter(server, "seen").count;
    ck_assert_uint_ge(segments, 2);

    move_clocks(DAY_MS / 2 + 1000);
    ck_assert_uint_eq(add_range(there, keys - 100, 100), 0);
    uint64_t won = 0;
    uint64_t added = 0;
    for (; stored_filter(server, "seen").count == segments; added += MORE)
        won += add_range(there, FIRST + added, MORE);
    evb_filter *back = copy_to(local, "back", there);
    OK(evb_verify(local, "back", NULL, NULL));
    ck_assert_uint_eq(find_range(back, keys - 100, 100), 100);
    ck_assert_uint_eq(find_range(back, FIRST, added), added);
    ck_assert_uint_eq(count_of(back), count_of(there));
    ck_assert_uint_ge(count_of(back), won);
    require_equal_exports(there, back);
    require_tidy(server, 1);
    OK(evb_close(back));
    OK(evb_close(there));
    OK(evb_close(here));
}

static const char *const SAMPLES[] = {"v1/growing.evb", "v1/expiring.evb", "v1/refreshing.evb",
                                      "v2/grown.evb", "v2/auto.evb"};

START_TEST(the_samples_with_segments_go_to_a_server_and_back)
{
    const char *top = getenv("top_srcdir");
    REQUIRE(top, "run this test with make check");
    stop_clocks();
    move_clocks(DAY_MS / 2);
    copy_file(path_under(path_under(top, "tests/samples").text, SAMPLES[_i]).text,
              scratch_path("sample").text);
    FAILS(import_from(store, "seen", "sample", 0), EVB_UNSUPPORTED, "allow-list");
    OK(import_from(local, "seen", "sample", 0));
    evb_filter *here = open_filter(local, "seen");
    ck_assert(disallow_text(here, "7"));
    require_round_trip(here, 1000);
}
END_TEST

START_TEST(a_fast_filter_with_segments_goes_to_a_server_and_back)
{
    stop_clocks();
    evb_options options = sized(_i ? EVB_EXPIRING : EVB_GROWING, _i ? 10000 : 100, 1e-4);
    options.flags = EVB_FAST | EVB_RANDOM_SEED;
    evb_filter *here = create_filter(local, "seen", options);
    add_range(here, 0, 1000);
    move_clocks(DAY_MS / 2);
    add_range(here, 1000, 1000);
    require_round_trip(here, 2000);
}
END_TEST

START_TEST(an_export_that_would_lose_something_is_refused)
{
    make_export(EVB_COUNTING, 1000);
    FAILS(import_from(store, "seen", "export", 0), EVB_UNSUPPORTED, "counting");
    make_export(EVB_DYNAMIC, 0);
    FAILS(import_from(store, "seen", "export", 0), EVB_UNSUPPORTED, "dynamic");
    evb_filter *filter = create_seen(local, 1000);
    evb_key key = text_key("one");
    OK(evb_allow_add(filter, &key, 1, NULL));
    export_to(filter, "export");
    FAILS(import_from(store, "seen", "export", 0), EVB_UNSUPPORTED, "allow-list");
    ck_assert_int_eq(key_count(server), 0);
    OK(evb_close(filter));
}
END_TEST

START_TEST(another_librarys_filter_is_refused)
{
    static const char GUAVA[] = {1, 3, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 7};
    evb_import_options options = EVB_IMPORT_INIT;
    options.from = "guava";
    int fd = open(scratch_path("guava").text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    SYS(pwrite(fd, GUAVA, sizeof GUAVA, 0));
    FAILS(evb_import_from(store, "seen", fd, &options, 0), EVB_UNSUPPORTED, "another library's");
    OK(evb_import_from(local, "seen", fd, &options, 0));
    evb_filter *filter = open_filter(local, "seen");
    export_to(filter, "export");
    FAILS(import_from(store, "seen", "export", 0), EVB_UNSUPPORTED, "not imported ones");
    ck_assert_int_eq(key_count(server), 0);
    OK(evb_close(filter));
    SYS(close(fd));
}
END_TEST

/* The second has two segments. */
START_TEST(a_damaged_export_leaves_nothing)
{
    make_export(_i ? EVB_GROWING : EVB_FIXED, _i ? 100 : 100000);
    int fd = open(scratch_path("export").text, O_WRONLY);
    SYS(pwrite(fd, "damage", 6, 3000));
    FAILS(import_from(store, "seen", "export", 0), EVB_DAMAGED, "checksum");
    SYS(ftruncate(fd, lseek(fd, -1, SEEK_END)));
    FAILS(import_from(store, "seen", "export", 0), EVB_DAMAGED, "cut short");
    ck_assert_int_eq(key_count(server), 0);
    SYS(close(fd));
}
END_TEST

static int pipe_ends[2];

static void import_from_pipe(int expected_code, void *context)
{
    (void)context;
    SYS(close(pipe_ends[1]));
    FAILS(evb_import(store, "seen", pipe_ends[0], 0), expected_code, NULL);
}

/* The importer has written its shards, and waits for the end of its input. */
static pid_t start_stalled_import(int expected_code)
{
    make_export(EVB_FIXED, 100000);
    SYS(pipe(pipe_ends));
    pid_t importer = start_worker(import_from_pipe, expected_code, NULL);
    size_t size = 0;
    unsigned char *bytes = read_whole_file(scratch_path("export").text, &size);
    ck_assert_int_eq(write(pipe_ends[1], bytes, size), (ssize_t)size);
    free(bytes);
    AWAIT(key_count(server) > 10);
    return importer;
}

START_TEST(a_killed_import_is_never_seen_and_drop_clears_it)
{
    pid_t importer = start_stalled_import(0);
    evb_filter *filter = NULL;
    FAILS(evb_open(store, "seen", 0, &filter), EVB_NOT_FOUND, "seen");
    kill_worker(importer);
    ck_assert_str_eq(listed(store, 0), "");
    FAILS(evb_drop(store, "seen"), EVB_NOT_FOUND, "seen");
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

START_TEST(a_stalled_import_loses_its_name_and_harms_nothing)
{
    pid_t importer = start_stalled_import(EVB_BUSY);
    evb_filter *filter = create_seen(store, 1000);
    add_text(filter, "one");
    SYS(close(pipe_ends[1]));
    await_worker(importer);
    ck_assert(has_text(filter, "one") && !has_number(filter, 0));
    OK(evb_close(filter));
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

START_TEST(handles_follow_a_replacement)
{
    evb_filter *writer = create_seen(store, 50000);
    evb_filter *reader = open_filter(store, "seen");
    add_text(writer, "old");
    make_export(EVB_FIXED, 100000);
    FAILS(import_from(store, "seen", "export", 0), EVB_EXISTS, "seen");
    OK(import_from(store, "seen", "export", EVB_REPLACE));
    ck_assert_uint_eq(add_range(writer, 0, 2000), 1000);
    ck_assert_uint_eq(find_range(reader, 0, 2000), 2000);
    ck_assert(!has_text(reader, "old"));
    OK(evb_close(reader));
    OK(evb_close(writer));
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

START_TEST(an_unclean_filter_keeps_its_mark_until_recovered)
{
    OK(evb_close(create_seen(store, 1000)));
    ask(server, "HSET " CATALOG " unclean:seen 1");
    evb_filter *filter = open_filter(store, "seen");
    export_to(filter, "export");
    OK(evb_close(filter));
    OK(import_from(store, "copy", "export", 0));
    FAILS(evb_open(store, "copy", EVB_OPEN_CLEAN, &filter), EVB_UNCLEAN, "unclean");
    filter = open_filter(store, "copy");
    FAILS(evb_sync_mark(filter, "row 9", 0), EVB_UNCLEAN, "mark");
    OK(evb_sync_mark(filter, "row 9", EVB_RECOVERED));
    ck_assert(!info_of(filter, 0).unclean);
    OK(evb_close(filter));
}
END_TEST

/* Worked out from the manual, apart from the library. Never regenerate these. */
static const char FORMAT_1_ENTRY[] =
    "\x45\x56\x42\x52\x45\x44\x49\x53\x01\x00\x00\x00\x03\x00\x00\x00"
    "\xef\xcd\xab\x89\x67\x45\x23\x01\xef\xcd\xab\x89\x67\x45\x23\x01"
    "\x01\x00\x00\x00\x00\x00\x00\x00\x88\x13\x00\x00\x00\x00\x00\x00"
    "\x2d\x43\x1c\xeb\xe2\x36\x1a\x3f\x00\x00\x00\x00\x00\x00\x00\x00"
    "\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00"
    "\x02\x00\x06\x00\x01\x00\x00\x00\x88\x13\x00\x00\x00\x00\x00\x00"
    "\x00\x00\x00\x00\x00\x00\x00\x00\x6b\x38\x59\x9f\x89\xa0\xaf\xfc";

/* Four pages in shards of three, and a count of 5 + 2. */
START_TEST(format_1_is_read_for_ever)
{
    ask(server, "HSET " CATALOG " filter:old %b mark:old =row9", FORMAT_1_ENTRY,
        sizeof FORMAT_1_ENTRY - 1);
    const char *first = "everbloom:{105912}:0123456789abcdef:0";
    const char *second = "everbloom:{13753}:0123456789abcdef:1";
    ask(server, "SETRANGE %s 12288 %b", first, "EVB1\0\0\0\0\0\0\0\0\0\0\0\5", (size_t)16);
    ask(server, "SETRANGE %s 4096 %b", second, "EVB1\0\0\0\0\0\0\0\0\0\0\0\2", (size_t)16);
    ask(server, "SETRANGE %s 0 last-page", second);

    evb_filter *filter = open_filter(store, "old");
    evb_info *info = NULL;
    OK(evb_describe(filter, 0, &info));
    ck_assert(info->capacity == 5000 && info->m == 4 * 4096 * 8 && info->k == 12);
    ck_assert(info->error_rate == 1e-4 && info->count == 7);
    ck_assert_pstr_eq(info->mark, "row9");
    evb_info_free(info);
    export_to(filter, "export");
    size_t size = 0;
    unsigned char *bytes = read_whole_file(scratch_path("export").text, &size);
    ck_assert_mem_eq(bytes + size - 24 - 4096, "last-page", 9); /* 24 bytes follow the pages */
    free(bytes);
    OK(evb_close(filter));
}
END_TEST

static const char FORMAT_2_ENTRY[] =
    "\x45\x56\x42\x52\x45\x44\x49\x53\x02\x00\x00\x00\x01\x00\x00\x00"
    "\x11\x11\x11\x11\x11\x11\x11\x11\x22\x22\x22\x22\x22\x22\x22\x22"
    "\x04\x00\x00\x00\x00\x00\x00\x00\x88\x13\x00\x00\x00\x00\x00\x00"
    "\x2d\x43\x1c\xeb\xe2\x36\x1a\x3f\x00\x5c\x26\x05\x00\x00\x00\x00"
    "\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00"
    "\x02\x00\x06\x00\x01\x00\x00\x00\x88\x13\x00\x00\x00\x00\x00\x00"
    "\x00\x68\xe5\xcf\x8b\x01\x00\x00\x91\x30\xe3\xfe\x58\x77\x22\x0f"
    "\x34\xf9\xf2\xe8\x46\x50\x2b\x2d\x02\x00\x00\x00\x00\x00\x00\x00"
    "\xef\xcd\xab\x89\x67\x45\x23\x01\x03\x00\x00\x00\x00\x00\x00\x00"
    "\x04\x00\x00\x00\x00\x00\x00\x00\x02\x00\x06\x00\x01\x00\x00\x00"
    "\x88\x13\x00\x00\x00\x00\x00\x00\x00\x68\xe5\xcf\x8b\x01\x00\x00"
    "\x10\x32\x54\x76\x98\xba\xdc\xfe\x04\x00\x00\x00\x00\x00\x00\x00"
    "\x04\x00\x00\x00\x00\x00\x00\x00\x02\x00\x06\x00\x01\x00\x00\x00"
    "\x88\x13\x00\x00\x00\x00\x00\x00\x00\x96\x78\xd2\x8b\x01\x00\x00";

/*
 * It expires after a day. A segment from 1,700,000,000 s with shards as above, a count of 5 + 2 and
 * a load of 7; and one from half a day later in one shard, with a count of 3 and a load of 8.
 */
START_TEST(format_2_is_read_for_ever)
{
    ask(server, "HSET " CATALOG " filter:old %b", FORMAT_2_ENTRY, sizeof FORMAT_2_ENTRY - 1);
    const char *last = "everbloom:{69317}:fedcba9876543210:0";
    ask(server, "SETRANGE everbloom:{105912}:0123456789abcdef:0 12288 %b",
        "EVB1\0\0\0\0\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0\7", (size_t)24);
    ask(server, "SETRANGE everbloom:{13753}:0123456789abcdef:1 4096 %b",
        "EVB1\0\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\0", (size_t)24);
    ask(server, "SETRANGE %s 16384 %b", last, "EVB1\0\0\0\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\10",
        (size_t)24);
    ask(server, "SETRANGE %s 12288 last-page", last);
    stop_clocks();
    move_clocks(DAY_MS);

    evb_filter *filter = open_filter(store, "old");
    evb_info info = info_of(filter, 0);
    ck_assert(info.kind == EVB_EXPIRING && info.ttl_ms == DAY_MS && info.capacity == 5000);
    ck_assert(info.m == 8 * 4096 * 8 && info.k == 12 && info.count == 10);
    export_to(filter, "export");
    size_t size = 0;
    unsigned char *bytes = read_whole_file(scratch_path("export").text, &size);
    ck_assert_mem_eq(bytes + size - 24 - 4096, "last-page", 9);
    ck_assert_uint_eq(bytes[size - 24], 8 - 3); /* the renewed keys */
    free(bytes);
    move_clocks(DAY_MS / 2);
    ck_assert_uint_eq(count_of(filter), 3);
    OK(evb_close(filter));

    char damaged[sizeof FORMAT_2_ENTRY];
    memcpy(damaged, FORMAT_2_ENTRY, sizeof damaged);
    ask(server, "HSET " CATALOG " filter:old %b", damaged, sizeof damaged - 1 - 48);
    FAILS(evb_open(store, "old", 0, &filter), EVB_DAMAGED, "record on the server is damaged");
    damaged[128] ^= 1;
    ask(server, "HSET " CATALOG " filter:old %b", damaged, sizeof damaged - 1);
    FAILS(evb_open(store, "old", 0, &filter), EVB_DAMAGED, "record on the server is damaged");
}
END_TEST

/* With one byte changed, under a checksum that holds. */
static void store_changed_entry(const char *entry, char version, size_t at, char value)
{
    char changed[112];
    memcpy(changed, entry, sizeof changed);
    changed[8] = version;
    changed[at] = value;
    uint64_t sum = checksum(changed, sizeof changed - sizeof sum);
    memcpy(changed + sizeof changed - sizeof sum, &sum, sizeof sum);
    ask(server, "HSET " CATALOG " filter:seen %b", changed, sizeof changed);
}

/* Its first segment would be probed as one of ours, and its keys found absent. */
START_TEST(an_entry_of_an_imported_filter_is_not_misread)
{
    enum {
        FLAGS_AT = 36,
        HEAD_CHECKSUM_AT = 104
    };
    OK(evb_close(create_filter(store, "seen", sized(EVB_GROWING, 1000, 1e-4))));
    char entry[128 + 48];
    const redisReply *stored = ask(server, "HGET " CATALOG " filter:seen");
    ck_assert_uint_eq(stored->len, sizeof entry);
    memcpy(entry, stored->str, sizeof entry);
    entry[FLAGS_AT + 1] |= 0x04;
    uint64_t sum = checksum(entry, HEAD_CHECKSUM_AT);
    memcpy(entry + HEAD_CHECKSUM_AT, &sum, sizeof sum);
    ask(server, "HSET " CATALOG " filter:seen %b", entry, sizeof entry);
    evb_filter *filter = NULL;
    FAILS(evb_open(store, "seen", 0, &filter), EVB_NEWER_FORMAT, "a kind, layout or option");
    FAILS(evb_clear(store, "seen"), EVB_NEWER_FORMAT, "a kind, layout or option");
}
END_TEST

START_TEST(a_later_or_damaged_entry_is_refused)
{
    OK(evb_close(create_seen(store, 1000)));
    char entry[112];
    memcpy(entry, ask(server, "HGET " CATALOG " filter:seen")->str, sizeof entry);
    long long keys = key_count(server);
    evb_filter *filter = NULL;

    store_changed_entry(entry, 2, 32, 99); /* the kind */
    FAILS(evb_open(store, "seen", 0, &filter), EVB_NEWER_FORMAT, "a kind, layout or option");
    store_changed_entry(entry, 3, 8, 3);
    FAILS(evb_open(store, "seen", 0, &filter), EVB_NEWER_FORMAT, "version 3");
    FAILS(evb_drop(store, "seen"), EVB_NEWER_FORMAT, "later release");
    ck_assert_int_eq(key_count(server), keys);

    entry[70] ^= 1;
    ask(server, "HSET " CATALOG " filter:seen %b", entry, sizeof entry);
    FAILS(evb_open(store, "seen", 0, &filter), EVB_DAMAGED, "damaged");
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis transfer");
    TCase *tests = add_server_case(suite, "transfer");
    if (!tests)
        return suite;
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_server_and_a_local_store_set_the_same_bits, 0, LENGTH(SIZINGS));
    tcase_add_loop_test(tests, the_samples_with_segments_go_to_a_server_and_back, 0,
                        LENGTH(SAMPLES));
    tcase_add_loop_test(tests, a_fast_filter_with_segments_goes_to_a_server_and_back, 0, 2);
    tcase_add_test(tests, an_export_that_would_lose_something_is_refused);
    tcase_add_test(tests, another_librarys_filter_is_refused);
    tcase_add_loop_test(tests, a_damaged_export_leaves_nothing, 0, 2);
    tcase_add_test(tests, a_killed_import_is_never_seen_and_drop_clears_it);
    tcase_add_test(tests, a_stalled_import_loses_its_name_and_harms_nothing);
    tcase_add_test(tests, handles_follow_a_replacement);
    tcase_add_test(tests, an_unclean_filter_keeps_its_mark_until_recovered);
    tcase_add_test(tests, format_1_is_read_for_ever);
    tcase_add_test(tests, format_2_is_read_for_ever);
    tcase_add_test(tests, an_entry_of_an_imported_filter_is_not_misread);
    tcase_add_test(tests, a_later_or_damaged_entry_is_refused);
    return suite;
}
