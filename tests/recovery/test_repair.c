/* What repair brings back, what it leaves alone, and what it says. */
#include "harm.h"
#include "local/storage/catalog.h"
#include "support/clock.h"

enum {
    KEYS = 10000
};

#define OLD_CATALOG scratch_path("old catalog").text

static size_t in_store(const char *suffix)
{
    return count_files(scratch_path("store").text, suffix, NULL);
}

static struct test_path beside(struct test_path file, const char *suffix)
{
    char *dot = strrchr(file.text, '.');
    (void)snprintf(dot, sizeof file.text - (size_t)(dot - file.text), "%s", suffix);
    return file;
}

static void require_sound(void)
{
    OK(verify(NULL));
    OK(repair());
    ck_assert_int_eq(lines_heard(), 0);
}

static void rebuild_catalog(void)
{
    SYS(unlink(CATALOG));
    OK(repair());
    require_sound();
}

START_TEST(a_lost_catalog_is_an_error_until_it_is_rebuilt)
{
    the_filter = filled("first name", _i, KEYS);
    OK(evb_rename(the_store, "first name", "seen", 0));
    allow_text(the_filter, "7");
    OK(evb_sync_mark(the_filter, "row 17", 0));
    evb_info was = info_of(the_filter, 0);
    close_the_filter();
    require_sound();

    SYS(unlink(CATALOG));
    evb_options options = sized(EVB_FIXED, 10, 0.01);
    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, "run repair");
    FAILS(evb_create(the_store, "seen", &options, EVB_IF_MISSING, NULL), EVB_DAMAGED, "run repair");
    FAILS(verify(NULL), EVB_DAMAGED, CATALOG);
    OK(repair());
    HEARD(": rebuilt");
    HEARD("seen: recovered, without its mark and allow-list");

    require_keys_in("seen", KEYS);
    require_no_filter("first name");
    FAILS(evb_open(the_store, "seen", EVB_OPEN_CLEAN, &the_filter), EVB_UNCLEAN, "seen");
    the_filter = open_filter(the_store, "seen");
    require_mark_of(the_filter, NULL);
    evb_info is = info_of(the_filter, 0);
    ck_assert(is.kind == was.kind && is.capacity == was.capacity && is.m == was.m &&
              is.count == was.count);
    add_range(the_filter, KEYS, KEYS / 2);
    OK(evb_sync_mark(the_filter, NULL, EVB_RECOVERED));
    ck_assert(!info_of(the_filter, 0).unclean);
    require_sound();
}
END_TEST

START_TEST(an_expiring_filter_comes_back_as_it_was_at_any_step)
{
    stop_clock();
    create_the_filter(EVB_EXPIRING, 1000, 1e-9);
    for (int step = 1; step < 8; step++) {
        move_clock(DAY_MS / 2);
        add_number(the_filter, step);
        size_t files = segments_on_disk();
        rebuild_catalog();
        ck_assert_uint_eq(segments_on_disk(), files);
        for (int key = 1; key <= step; key++)
            ck_assert(has_number(the_filter, key) == (key > step - 3));
    }
}
END_TEST

/* A catalog of several levels, with a long record and free pages. */
static unsigned char *rich_catalog(size_t *size)
{
    the_filter = filled("seen", EVB_GROWING, KEYS);
    evb_key *keys = make_keys(URL_KEYS, 0, 100);
    OK(evb_add_many(the_filter, keys, 100, NULL));
    OK(evb_allow_add(the_filter, keys, 100, NULL));
    free(keys);
    static const char long_key[3 * PAGE];
    OK(evb_allow_add(the_filter, &(evb_key){long_key, sizeof long_key}, 1, NULL));
    allow_text(the_filter, "7");
    add_text(the_filter, "7"); /* which the commit before would call absent */
    close_the_filter();
    return read_whole_file(CATALOG, size);
}

/* Whether verify refused it. A reader that meets no damaged page must answer as before. */
static bool refused_or_unharmed(void)
{
    int code = verify(NULL);
    REQUIRE(code == 0 || code == EVB_DAMAGED, "verify gave %d: %s", code, evb_last_error());
    if (code)
        FAILS(evb_drop(the_store, "none"), EVB_DAMAGED, CATALOG);
    if (evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &the_filter)) {
        REQUIRE(code, "verify passed a catalog that cannot be opened");
        FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, CATALOG);
        return true;
    }
    REQUIRE(find_range(the_filter, 0, 100) == 100 && !find_styled(the_filter, URL_KEYS, 0, 100),
            "a damaged catalog changed an answer");
    close_the_filter();
    return code;
}

START_TEST(a_cut_catalog_is_an_error)
{
    size_t size = 0;
    unsigned char *whole = rich_catalog(&size);
    for (size_t length = size; length >= PAGE / 2;) {
        length -= PAGE / 2;
        SYS(truncate(CATALOG, (off_t)length + (length ? 1 : 0)));
        REQUIRE(refused_or_unharmed(), "a cut at %zu passed", length + 1);
        SYS(truncate(CATALOG, (off_t)length));
        REQUIRE(refused_or_unharmed(), "a cut at %zu passed", length);
    }
    const size_t lengths[] = {0, 100, PAGE, 2 * PAGE, 5 * PAGE, size - 1};
    for (int i = 0; i < LENGTH(lengths); i++) {
        write_whole_file(CATALOG, whole, lengths[i]);
        OK(repair());
        HEARD("set the damaged catalog aside");
        require_keys_in("seen", KEYS);
        require_sound();
    }
    for (int i = 0; i < LENGTH(lengths); i++) { /* no repair overwrote what another set aside */
        char name[32];
        (void)snprintf(name, sizeof name, i ? "store/catalog.%d.aside" : "store/catalog.aside",
                       i + 1);
        ck_assert_uint_eq(size_of(scratch_path(name).text), lengths[i]);
    }
    free(whole);
}
END_TEST

START_TEST(a_scribbled_catalog_is_an_error_or_changes_nothing)
{
    size_t size = 0;
    unsigned char *whole = rich_catalog(&size);
    size_t used = size;
    while (!whole[used - 1])
        used--;
    int refusals = 0;
    for (size_t at = 0; at < used; at += at < 2 * PAGE && at % PAGE < 160 ? 1 : 53) {
        flip_byte(CATALOG, at);
        refusals += refused_or_unharmed();
        flip_byte(CATALOG, at);
    }
    ck_assert_int_gt(refusals, 100);
    for (size_t at = 0; at < used; at += PAGE) {
        for (int byte = 0; byte <= 0xff; byte += 0xff) {
            fill_bytes(CATALOG, at, byte, PAGE);
            if (refused_or_unharmed()) {
                OK(repair());
                require_keys_in("seen", KEYS);
            }
            write_whole_file(CATALOG, whole, size);
        }
    }
    free(whole);
}
END_TEST

static int keep_record_key(void *kept, evb_key key, evb_key value)
{
    (void)value;
    *(evb_key *)kept = (evb_key){memcpy(malloc(key.size), key.data, key.size), key.size};
    return 0;
}

/* Found by fuzzing. No add could have taken such a key off the list. */
START_TEST(an_allowed_key_filed_under_another_hash_is_an_error)
{
    the_filter = filled("seen", EVB_FIXED, KEYS);
    allow_text(the_filter, "7");
    close_the_filter();
    struct test_path directory = scratch_path("store");
    struct catalog catalog;
    evb_key filed_as = {0};
    OK(catalog_write(&catalog, directory.text, 0));
    OK(record_each(&catalog, (evb_key){"a", 1}, keep_record_key, &filed_as));
    OK(record_put(&catalog, filed_as, (evb_key){"8", 1}));
    OK(catalog_commit(&catalog));
    catalog_close(&catalog);
    free((void *)filed_as.data);

    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, CATALOG);
    FAILS(verify(NULL), EVB_DAMAGED, CATALOG);
    OK(repair());
    require_keys_in("seen", KEYS);
}
END_TEST

START_TEST(an_older_catalog_is_an_error_and_is_brought_up_to_date)
{
    OK(evb_close(filled("untouched", EVB_FIXED, 100)));
    OK(evb_close(filled("cleared", _i, KEYS)));
    the_filter = filled("seen", _i, KEYS);
    allow_text(the_filter, "7");
    copy_file(CATALOG, OLD_CATALOG);
    add_text(the_filter, "7");
    close_the_filter();
    OK(evb_clear(the_store, "cleared"));
    OK(evb_close(filled("later", _i, KEYS)));
    copy_file(OLD_CATALOG, CATALOG);

    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, "run repair");
    FAILS(verify(NULL), EVB_DAMAGED, "is not in the catalog");
    OK(repair());
    require_keys_in("seen", KEYS);
    require_keys_in("later", KEYS);
    OK(evb_open(the_store, "untouched", EVB_OPEN_CLEAN | EVB_OPEN_NO_SYNC, &the_filter));
    close_the_filter();
    the_filter = open_filter(the_store, "cleared");
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), 0);
    require_sound();
}
END_TEST

/* A filter's files, kept under other names so that they can be put back once it has ended. */
struct remains {
    size_t count;
    struct test_path paths[4];
};

static struct test_path kept_path(size_t index)
{
    return scratch_path((char[]){(char)('0' + index), '\0'});
}

/* Links go on to be marked as retired, as if only the deleting had failed. Copies do not. */
static struct remains keep_files(evb_filter *filter, bool linked)
{
    struct remains remains = {.count = info_of(filter, 0).file_count};
    for (size_t i = 0; i < remains.count; i++) {
        remains.paths[i] = file_of(filter, i);
        if (linked)
            SYS(link(remains.paths[i].text, kept_path(i).text));
        else
            copy_file(remains.paths[i].text, kept_path(i).text);
    }
    OK(evb_close(filter));
    return remains;
}

static void put_back(const struct remains *remains)
{
    for (size_t i = 0; i < remains->count; i++)
        copy_file(kept_path(i).text, remains->paths[i].text);
}

static void require_deleted(const struct remains *remains)
{
    for (size_t i = 0; i < remains->count; i++) {
        HEARD(remains->paths[i].text);
        ck_assert(!exists(remains->paths[i].text));
    }
    ck_assert_uint_eq(in_store(".aside"), 0);
}

START_TEST(a_dropped_filter_stays_dropped)
{
    struct remains remains = keep_files(filled("seen", _i, KEYS), true);
    OK(evb_drop(the_store, "seen"));
    for (int lost = 0; lost < 2; lost++) {
        put_back(&remains);
        OK(verify(NULL));
        if (lost)
            SYS(unlink(CATALOG));
        OK(repair());
        require_deleted(&remains);
        require_no_filter("seen");
    }
}
END_TEST

START_TEST(a_replaced_filter_stays_replaced)
{
    for (int way = 0; way < 6; way++) {
        struct remains remains = keep_files(filled("seen", _i, KEYS), way % 2);
        the_filter = create_filter(the_store, "next", sized(EVB_FIXED, 10, 1e-9));
        export_to(the_filter, scratch_path("saved").text);
        close_the_filter();
        OK(way / 2 == 0   ? evb_clear(the_store, "seen")
           : way / 2 == 1 ? import_from(scratch_path("saved").text, "seen", EVB_REPLACE)
                          : evb_rename(the_store, "next", "seen", EVB_REPLACE));
        put_back(&remains);
        SYS(unlink(CATALOG));
        OK(repair());
        require_deleted(&remains);
        the_filter = open_filter(the_store, "seen");
        ck_assert_uint_eq(find_range(the_filter, 0, KEYS), 0);
        close_the_filter();
        OK(evb_drop(the_store, "seen"));
        ck_assert_int_eq(evb_drop(the_store, "next"), way / 2 == 2 ? EVB_NOT_FOUND : 0);
        for (size_t i = 0; i < remains.count; i++)
            SYS(unlink(kept_path(i).text));
    }
}
END_TEST

START_TEST(old_files_from_a_backup_are_set_aside)
{
    struct remains remains = keep_files(filled("seen", _i, KEYS), false);
    OK(evb_drop(the_store, "seen"));
    create_the_filter(EVB_FIXED, 10, 1e-9);
    OK(evb_clear(the_store, "seen"));
    add_text(the_filter, "new");
    for (int lost = 0; lost < 2; lost++) {
        put_back(&remains);
        FAILS(verify(NULL), EVB_DAMAGED, "is not in the catalog");
        if (lost)
            SYS(unlink(CATALOG));
        FAILS(repair(), EVB_DAMAGED, "set it aside");
        HEARD("seen: could not fit");
        for (size_t i = 0; i < remains.count; i++) {
            struct test_path aside = beside(remains.paths[i], lost ? ".2.aside" : ".aside");
            HEARD(aside.text);
            ck_assert_uint_eq(size_of(aside.text), size_of(kept_path(i).text));
        }
        ck_assert(has_text(the_filter, "new") && !has_text(the_filter, "7"));
        require_sound();
    }
}
END_TEST

START_TEST(a_file_that_cannot_be_placed_is_set_aside_and_others_are_left)
{
    OK(evb_close(filled("sound", _i, KEYS)));
    struct remains header = keep_files(filled("header", EVB_FIXED, KEYS), false);
    struct remains labels = keep_files(filled("labels", EVB_FIXED, KEYS), false);
    flip_byte(header.paths[0].text, 50);
    fill_bytes(labels.paths[0].text, LABELS_AT, 0, 2 * SECTOR);
    write_whole_file(scratch_path("store/00000000000000ff-0.seg").text, "", 0);
    write_whole_file(scratch_path("store/notes.seg").text, "mine", 4);
    write_whole_file(scratch_path("store/notes.tmp").text, "mine", 4);
    SYS(unlink(CATALOG));

    FAILS(repair(), EVB_DAMAGED, "(and 2 more)");
    HEARD("header: could not fit");
    HEARD(beside(labels.paths[0], ".aside").text);
    ck_assert_uint_eq(in_store(".aside"), 3);
    ck_assert(in_store("notes.seg") && in_store("notes.tmp"));
    require_keys_in("sound", KEYS);
    require_no_filter("header");
    require_sound();
}
END_TEST

/* Whichever file it lacks, it must not come back as a filter with fewer keys. */
START_TEST(a_filter_that_lacks_a_file_stays_an_error)
{
    OK(evb_close(filled("sound", EVB_FIXED, KEYS)));
    struct remains remains = keep_files(filled("seen", EVB_GROWING, KEYS), false);
    ck_assert_uint_eq(remains.count, 2);
    const char *path = remains.paths[_i % 2].text;
    if (_i / 2 == 0)
        SYS(unlink(path));
    else if (_i / 2 == 1)
        SYS(truncate(path, PAGE));
    else
        fill_bytes(path, 0, 0, PAGE);
    for (int lost = 0; lost < 2; lost++) {
        if (lost)
            SYS(unlink(CATALOG));
        FAILS(repair(), EVB_DAMAGED, path);
        HEARD("seen: cannot be recovered");
        FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, path);
        require_keys_in("sound", KEYS);
    }
    put_back(&remains);
    require_keys_in("seen", KEYS);
}
END_TEST

START_TEST(damaged_labels_are_written_again)
{
    the_filter = filled("seen", _i, KEYS);
    OK(evb_sync_mark(the_filter, "row 17", 0));
    fill_bytes(file_of(the_filter, 0).text, LABELS_AT, 'x', 2 * SECTOR);
    OK(repair());
    HEARD("seen: updated the labels in its files");
    require_mark_of(the_filter, "row 17");
    ck_assert(!info_of(the_filter, 0).unclean);
    rebuild_catalog();
    require_keys_in("seen", KEYS);
}
END_TEST

/* A grower dies before its commit; so does the repair that has marked its file as retired. */
START_TEST(a_retired_file_beyond_a_filter_does_not_end_it)
{
    create_the_filter(EVB_GROWING, 1000, 1e-3);
    add_range(the_filter, 0, 1000);
    struct test_path first = file_of(the_filter, 0);
    copy_file(first.text, scratch_path("first").text);
    copy_file(CATALOG, OLD_CATALOG);
    add_range(the_filter, 0, 5000);
    struct test_path second = file_of(the_filter, 1);
    close_the_filter();
    copy_file(scratch_path("first").text, first.text);
    copy_file(OLD_CATALOG, CATALOG);
    fill_bytes(second.text, LABELS_AT, 0, 2 * SECTOR);
    SYS(link(second.text, kept_path(0).text));
    OK(repair());
    for (int lost = 0; lost < 2; lost++) {
        copy_file(kept_path(0).text, second.text);
        if (lost)
            SYS(unlink(CATALOG));
        OK(repair());
        ck_assert(!exists(second.text));
        require_keys_in("seen", 1000);
    }
}
END_TEST

START_TEST(files_that_were_never_committed_are_deleted)
{
    OK(evb_close(filled("sound", EVB_FIXED, 100)));
    copy_file(CATALOG, OLD_CATALOG);
    struct remains remains = keep_files(filled("imported", _i, KEYS), false);
    copy_file(OLD_CATALOG, CATALOG);
    for (size_t i = 0; i < remains.count; i++)
        fill_bytes(remains.paths[i].text, LABELS_AT, 0, 2 * SECTOR);
    OK(verify(NULL));
    OK(repair());
    require_deleted(&remains);
}
END_TEST

static void import_piped(int index, void *context)
{
    const int *ends = context;
    SYS(close(ends[1]));
    OK(evb_import(the_store, index ? "finished" : "killed", ends[0], 0));
}

/* Returns once the importer has made a file, and is waiting for the end of the export. */
static pid_t stall_import(int index, const unsigned char *bytes, size_t size, int *more)
{
    int ends[2];
    SYS(pipe2(ends, O_CLOEXEC));
    SYS(fcntl(ends[1], F_SETPIPE_SZ, PAGE));
    pid_t importer = start_worker(import_piped, index, ends);
    SYS(close(ends[0]));
    ck_assert_int_eq(write(ends[1], bytes, size - 1), size - 1);
    *more = ends[1];
    return importer;
}

static void repair_beside_two_imports(evb_kind kind)
{
    the_filter = filled("seen", kind, KEYS);
    export_to(the_filter, scratch_path("saved").text);
    size_t size = 0;
    unsigned char *bytes = read_whole_file(scratch_path("saved").text, &size);
    int more = -1;
    kill_worker(stall_import(0, bytes, size, &more));
    SYS(close(more));
    size_t files = in_store(".tmp");
    ck_assert_uint_eq(files, info_of(the_filter, 0).file_count);
    pid_t live = stall_import(1, bytes, size, &more);

    OK(verify(NULL));
    OK(repair());
    HEARD("file that a dead process left");
    ck_assert_uint_eq(in_store(".tmp"), files);
    rebuild_catalog();
    SYS(write(more, bytes + size - 1, 1));
    SYS(close(more));
    await_worker(live);
    require_keys_in("finished", KEYS);
    require_no_filter("killed");
    free(bytes);
}

START_TEST(a_dead_import_is_cleared_and_a_live_one_is_not)
{
    repair_beside_two_imports(_i);
}
END_TEST

START_TEST(the_lock_of_a_crowd_hides_neither_import)
{
    struct handles lone = take_lone_places(the_store);
    repair_beside_two_imports(EVB_GROWING);
    close_many(lone);
}
END_TEST

START_TEST(repair_beside_a_writer_changes_nothing)
{
    enum {
        MOST = 1000000
    };
    create_the_filter(_i, _i == EVB_GROWING ? 100 : MOST, 1e-2);
    struct writer *writer = start_writer("seen", 0, MOST);
    while (await_more(writer) < MOST) {
        OK(repair());
        REQUIRE(!lines_heard(), "repair found work to do");
    }
    kill_worker(writer->pid);
    ck_assert(!info_of(the_filter, 0).unclean);
    require_keys_in("seen", MOST);
}
END_TEST

START_TEST(open_handles_go_on_after_a_rebuild)
{
    the_filter = filled("seen", _i, KEYS);
    evb_filter *reader = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &reader));
    allow_text(the_filter, "7");
    ck_assert(!has_text(reader, "7"));
    SYS(unlink(CATALOG));
    FAILS(evb_sync_mark(the_filter, "row 17", 0), EVB_DAMAGED, "run repair");
    OK(repair());
    add_range(the_filter, KEYS, 4 * KEYS);
    ck_assert_uint_eq(find_range(reader, 0, 5 * KEYS), 5 * KEYS);
    OK(evb_clear(the_store, "seen"));
    ck_assert(!has_text(reader, "7"));
    OK(evb_close(reader));
    require_sound();
}
END_TEST

/* As if a pass had been killed between its commit and its tidying up. */
START_TEST(what_a_mirror_pass_gave_up_is_deleted)
{
    evb_store *source = open_store("source");
    OK(evb_close(create_filter(source, "kept", sized(EVB_FIXED, 10, 0.01))));
    OK(evb_close(create_filter(source, "dropped", sized(EVB_FIXED, 10, 0.01))));
    OK(evb_mirror(source, scratch_path("store").text, NULL));
    struct remains remains = keep_files(open_filter(the_store, "dropped"), false);
    OK(evb_drop(source, "dropped"));
    OK(evb_mirror(source, scratch_path("store").text, NULL));
    put_back(&remains);
    OK(verify(NULL));
    OK(repair());
    require_deleted(&remains);
    OK(evb_mirror(source, scratch_path("store").text, NULL));
    evb_store_close(source);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("repair");
    TCase *tests = add_store_case(suite, "catalog");
    add_test_of_each_kind(tests, a_lost_catalog_is_an_error_until_it_is_rebuilt);
    tcase_add_test(tests, an_expiring_filter_comes_back_as_it_was_at_any_step);
    tcase_add_test(tests, a_cut_catalog_is_an_error);
    tcase_add_test(tests, a_scribbled_catalog_is_an_error_or_changes_nothing);
    tcase_add_test(tests, an_allowed_key_filed_under_another_hash_is_an_error);
    add_test_of_each_kind(tests, an_older_catalog_is_an_error_and_is_brought_up_to_date);
    tests = add_store_case(suite, "files");
    add_test_of_each_kind(tests, a_dropped_filter_stays_dropped);
    add_test_of_each_kind(tests, a_replaced_filter_stays_replaced);
    add_test_of_each_kind(tests, old_files_from_a_backup_are_set_aside);
    add_test_of_each_kind(tests, a_file_that_cannot_be_placed_is_set_aside_and_others_are_left);
    tcase_add_loop_test(tests, a_filter_that_lacks_a_file_stays_an_error, 0, 6);
    add_test_of_each_kind(tests, damaged_labels_are_written_again);
    tcase_add_test(tests, a_retired_file_beyond_a_filter_does_not_end_it);
    add_test_of_each_kind(tests, files_that_were_never_committed_are_deleted);
    tcase_add_test(tests, what_a_mirror_pass_gave_up_is_deleted);
    tests = add_store_case(suite, "live");
    add_test_of_each_kind(tests, a_dead_import_is_cleared_and_a_live_one_is_not);
    tcase_add_test(tests, the_lock_of_a_crowd_hides_neither_import);
    add_test_of_each_kind(tests, repair_beside_a_writer_changes_nothing);
    add_test_of_each_kind(tests, open_handles_go_on_after_a_rebuild);
    tests = add_fast_case(suite);
    add_test_of_each_kind(tests, a_lost_catalog_is_an_error_until_it_is_rebuilt);
    add_test_of_each_kind(tests, an_older_catalog_is_an_error_and_is_brought_up_to_date);
    add_test_of_each_kind(tests, damaged_labels_are_written_again);
    return suite;
}
