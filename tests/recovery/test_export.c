/* Export and import: all of a filter travels, or none of it. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "harm.h"
#include "support/clock.h"

enum {
    KEYS = 20000,
    LONG_KEY = 3 << 20
};

#define SAVED scratch_path("saved").text

static size_t files_in_store(void)
{
    return count_files(scratch_path("store").text, "", NULL);
}

START_TEST(options_bits_count_mark_and_allow_list_travel)
{
    evb_options options = sized(_i, _i == EVB_GROWING ? KEYS / 10 : KEYS, 1e-3);
    bool fast = options.flags & EVB_FAST;
    options.flags = EVB_IGNORE_CASE | EVB_RANDOM_SEED | (fast ? EVB_FAST : EVB_COMPACT);
    the_filter = create_filter(the_store, "seen", options);
    add_range(the_filter, 0, KEYS);
    char *long_key = calloc(LONG_KEY, 1);
    const evb_key listed[] = {text_key("Pardoned"), {"", 0}, {"a\0b", 3}, {long_key, LONG_KEY}};
    OK(evb_add_many(the_filter, listed, LENGTH(listed), NULL));
    OK(evb_allow_add(the_filter, listed, LENGTH(listed), NULL));
    OK(evb_sync_mark(the_filter, "row 17", 0));
    export_to(the_filter, SAVED);
    ck_assert_uint_eq(field_of(SAVED, VERSION_AT), fast ? 2 : 1);
    OK(import_from(SAVED, "copy", 0));

    evb_filter *copy = open_filter(the_store, "copy");
    require_same_bits(the_filter, copy);
    require_mark_of(copy, "row 17");
    evb_info was = info_of(the_filter, 0);
    evb_info is = info_of(copy, 0);
    ck_assert(is.kind == was.kind && is.flags == was.flags && is.capacity == was.capacity &&
              is.error_rate == was.error_rate && is.ttl_ms == was.ttl_ms && is.seed == was.seed);
    ck_assert(is.count == was.count && is.allowed == LENGTH(listed) && !is.unclean);
    ck_assert_uint_eq(find_range(copy, 0, KEYS), KEYS);
    bool present[LENGTH(listed)];
    OK(evb_check_many(copy, listed, LENGTH(listed), present));
    ck_assert_uint_eq(count_true(present, LENGTH(listed)), 0);

    ck_assert(add_text(copy, "pardoned"));
    ck_assert(!has_text(the_filter, "pardoned"));
    OK(verify(NULL));
    OK(evb_close(copy));
    free(long_key);
}
END_TEST

START_TEST(an_imported_filter_goes_on_growing_within_its_error_rate)
{
    the_filter = filled("seen", EVB_GROWING, KEYS);
    export_to(the_filter, SAVED);
    OK(import_from(SAVED, "copy", 0));
    evb_filter *copy = open_filter(the_store, "copy");
    add_range(copy, KEYS, 5 * KEYS);
    add_range(the_filter, KEYS, 5 * KEYS);
    require_same_bits(the_filter, copy);
    require_error_rate(copy, DECIMAL_KEYS, 1e-3, 200000);
    OK(evb_close(copy));
}
END_TEST

START_TEST(imported_keys_expire_when_they_would_have)
{
    stop_clock();
    create_the_filter(EVB_EXPIRING, 1000, 1e-9);
    for (int step = 0; step < 8; step++) { /* the first files are long gone */
        move_clock(DAY_MS / 2);
        add_number(the_filter, step);
    }
    export_to(the_filter, SAVED);
    OK(import_from(SAVED, "copy", 0));
    evb_filter *copy = open_filter(the_store, "copy");
    ck_assert(has_number(copy, 7) && !has_number(copy, 0));
    for (int step = 8; step < 14; step++) {
        for (int key = 0; key < step; key++)
            ck_assert(has_number(copy, key) == has_number(the_filter, key));
        move_clock(DAY_MS / 2);
        ck_assert(add_number(copy, step) && add_number(the_filter, step));
    }
    ck_assert(!has_number(copy, 7));
    OK(evb_close(copy));
}
END_TEST

START_TEST(counters_travel)
{
    the_filter = filled("seen", EVB_COUNTING, 1000);
    add_text(the_filter, "twice");
    add_text(the_filter, "twice");
    export_to(the_filter, SAVED);
    OK(import_from(SAVED, "seen", EVB_REPLACE));
    for (int left = 2; left > 0; left--) {
        ck_assert(has_text(the_filter, "twice"));
        OK(evb_remove(the_filter, "twice", 5, NULL));
    }
    ck_assert(!has_text(the_filter, "twice"));
}
END_TEST

/* As after a power cut in which the count reached the disk and half the bits did not. */
START_TEST(an_unclean_filter_stays_unclean_and_is_counted_again)
{
    the_filter = filled("seen", EVB_FIXED, 10 * KEYS);
    struct test_path file = file_of(the_filter, 0);
    fill_bytes(file.text, PAGE, 0, size_of(file.text) / PAGE / 2 * PAGE);
    SYS(unlink(CATALOG));
    OK(repair());
    export_to(the_filter, SAVED);
    OK(import_from(SAVED, "copy", 0));
    evb_filter *copy = open_filter(the_store, "copy");
    ck_assert(info_of(copy, 0).unclean);
    OK(verify("copy"));
    add_range(copy, 0, 10 * KEYS);
    OK(evb_sync_mark(copy, NULL, EVB_RECOVERED));
    ck_assert_uint_le(count_of(copy), 11 * KEYS);
    OK(verify("copy"));
    OK(evb_close(copy));
}
END_TEST

/* A page or two in each of its files, a mark and an allow-list. The result is in memory. */
static int small_export(evb_kind kind, size_t *size)
{
    create_the_filter(kind, 100, 0.01);
    add_range(the_filter, 0, kind == EVB_GROWING ? 3000 : 100);
    allow_text(the_filter, "one");
    allow_text(the_filter, "two");
    OK(evb_sync_mark(the_filter, "row 17", 0));
    int fd = memfd_create("export", MFD_CLOEXEC);
    OK(evb_export(the_filter, fd));
    *size = (size_t)lseek(fd, 0, SEEK_CUR);
    return fd;
}

static int import_again(int fd, const char *name, unsigned flags)
{
    SYS(lseek(fd, 0, SEEK_SET));
    return evb_import(the_store, name, fd, flags);
}

/* Each try may cost a sync, so the middle of a run of pages is only sampled. */
static size_t next_offset(size_t offset, size_t size)
{
    enum {
        EDGE = 224
    };
    bool near_edge = offset % PAGE < EDGE || size - offset < EDGE;
    return offset + (near_edge || PAGE - offset % PAGE < 61 ? 1 : 61);
}

START_TEST(a_cut_export_leaves_no_filter)
{
    size_t size = 0;
    int whole = small_export(_i, &size);
    char *bytes = malloc(size);
    SYS(pread(whole, bytes, size, 0));
    size_t files = files_in_store();
    int cut = memfd_create("cut", MFD_CLOEXEC);
    for (size_t length = 0; length < size; length = next_offset(length, size)) {
        SYS(pwrite(cut, bytes, length, 0));
        FAILS(import_again(cut, "copy", 0), EVB_DAMAGED, length < 8 ? "not an" : "cut short");
        REQUIRE(files_in_store() == files, "a cut at %zu left a file", length);
    }
    require_no_filter("copy");
    OK(import_again(whole, "copy", 0));
    free(bytes);
}
END_TEST

static void flip_in(int fd, size_t offset)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    flip_byte(path, offset);
}

START_TEST(a_flipped_byte_leaves_no_filter_and_replaces_none)
{
    size_t size = 0;
    int fd = small_export(_i, &size);
    add_text(the_filter, "later");
    size_t files = files_in_store();
    for (size_t offset = 0; offset < size; offset = next_offset(offset, size)) {
        flip_in(fd, offset);
        FAILS(import_again(fd, offset % 2 ? "seen" : "copy", EVB_REPLACE), EVB_DAMAGED, "export");
        REQUIRE(files_in_store() == files, "a flip at %zu left a file", offset);
        flip_in(fd, offset);
    }
    SYS(pwrite(fd, "", 1, (off_t)size));
    FAILS(import_again(fd, "copy", 0), EVB_DAMAGED, "after its end");
    require_no_filter("copy");
    ck_assert(has_text(the_filter, "later"));
}
END_TEST

START_TEST(import_overwrites_only_when_told_to)
{
    evb_filter *source = filled("source", _i, 1000);
    export_to(source, SAVED);
    OK(evb_close(source));
    create_the_filter(EVB_FIXED, 100, 1e-9);
    add_text(the_filter, "old");
    allow_text(the_filter, "7");
    OK(evb_sync_mark(the_filter, "old mark", 0));
    FAILS(import_from(SAVED, "seen", 0), EVB_EXISTS, "already exists");
    ck_assert(has_text(the_filter, "old"));

    struct test_path old_file = file_of(the_filter, 0);
    OK(import_from(SAVED, "seen", EVB_REPLACE));
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 1000);
    ck_assert(!has_text(the_filter, "old") && !exists(old_file.text));
    require_mark_of(the_filter, NULL);
}
END_TEST

static void export_into(int index, void *fd)
{
    (void)index;
    OK(evb_export(the_filter, *(int *)fd));
}

/* The pipe holds the export back, so that the writer gets on between its pages. */
START_TEST(an_export_beside_a_writer_holds_every_finished_add)
{
    enum {
        MOST = 1500000
    };
    create_the_filter(_i, _i == EVB_GROWING ? 1000 : MOST, 1e-3);
    struct writer *writer = start_writer("seen", 0, MOST);
    for (int round = 0; round < 3; round++) {
        uint64_t finished = await_more(writer);
        int ends[2];
        SYS(pipe2(ends, O_CLOEXEC));
        pid_t exporter = start_worker(export_into, 0, &ends[1]);
        SYS(close(ends[1]));
        OK(evb_import(the_store, "copy", ends[0], EVB_REPLACE));
        SYS(close(ends[0]));
        await_worker(exporter);
        require_keys_in("copy", finished);
        OK(verify("copy"));
    }
    kill_worker(writer->pid);
}
END_TEST

START_TEST(a_failed_write_is_reported)
{
    the_filter = filled("seen", EVB_FIXED, 1000);
    int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    FAILS(evb_export(the_filter, fd), EVB_NO_SPACE, "cannot write");
    SYS(close(fd));
}
END_TEST

START_TEST(a_handle_on_a_lost_file_cannot_sync_the_imported_one)
{
    struct test_path saved = scratch_path("saved");
    evb_filter *stale = NULL;
    OK(evb_close(filled("seen", _i, 100)));
    OK(evb_open(the_store, "seen", 0, &stale));
    export_to(stale, saved.text);
    evb_info *info = NULL;
    OK(evb_describe(stale, 0, &info));
    for (size_t i = 0; i < info->file_count; i++)
        SYS(unlink(info->files[i]));
    evb_info_free(info);
    OK(import_from(saved.text, "seen", EVB_REPLACE));

    FAILS(evb_sync_mark(stale, "past the lost adds", 0), EVB_DAMAGED, "open it again");
    FAILS(evb_close(stale), EVB_DAMAGED, "open it again");
    the_filter = open_filter(the_store, "seen");
    require_mark_of(the_filter, NULL);
}
END_TEST

static void export_into_nothing(int to_pipe, void *context)
{
    (void)context;
    int ends[2];
    SYS(pipe(ends));
    SYS(close(ends[0]));
    int fd = to_pipe ? ends[1] : memfd_create("export", 0);
    SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){PAGE, PAGE}));
    int code = evb_export(the_filter, fd);
    REQUIRE(code == (to_pipe ? EVB_IO : EVB_NO_SPACE), "%d: %s", code, evb_last_error());
    sigset_t blocked;
    SYS(sigprocmask(SIG_BLOCK, NULL, &blocked));
    REQUIRE(!sigismember(&blocked, SIGPIPE), "the caller's signal mask has changed");
}

START_TEST(a_closed_pipe_or_a_size_limit_is_an_error_and_no_signal)
{
    the_filter = filled("seen", EVB_FIXED, KEYS);
    run_workers(2, export_into_nothing, NULL);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("export");
    TCase *tests = add_store_case(suite, "whole");
    add_test_of_each_kind(tests, options_bits_count_mark_and_allow_list_travel);
    tcase_add_test(tests, an_imported_filter_goes_on_growing_within_its_error_rate);
    tcase_add_test(tests, imported_keys_expire_when_they_would_have);
    tcase_add_test(tests, counters_travel);
    tcase_add_test(tests, an_unclean_filter_stays_unclean_and_is_counted_again);
    add_test_of_each_kind(tests, import_overwrites_only_when_told_to);
    add_test_of_each_kind(tests, a_handle_on_a_lost_file_cannot_sync_the_imported_one);
    add_test_of_each_kind(tests, an_export_beside_a_writer_holds_every_finished_add);
    tests = add_store_case(suite, "damaged");
    add_test_of_each_kind(tests, a_cut_export_leaves_no_filter);
    add_test_of_each_kind(tests, a_flipped_byte_leaves_no_filter_and_replaces_none);
    tcase_add_test(tests, a_failed_write_is_reported);
    tcase_add_test(tests, a_closed_pipe_or_a_size_limit_is_an_error_and_no_signal);
    tests = add_fast_case(suite);
    add_test_of_each_kind(tests, options_bits_count_mark_and_allow_list_travel);
    tcase_add_test(tests, an_imported_filter_goes_on_growing_within_its_error_rate);
    return suite;
}
