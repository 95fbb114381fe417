/* What each version stored opens whole, and what a later version stored is refused by name. */
#include <glob.h>
#include <sys/stat.h>

#include "format/export_format.h"
#include "layout/foreign.h"
#include "local/storage/catalog.h"
#include "samples.h"

static struct test_path sample_path(unsigned version, const char *name)
{
    const char *top = getenv("top_srcdir");
    REQUIRE(top, "run this test with make check");
    char folder[32];
    (void)snprintf(folder, sizeof folder, "tests/samples/v%u", version);
    return path_under(path_under(top, folder).text, name);
}

static void go_back_to_the_samples_time(void)
{
    stop_clock();
    move_clock(SAMPLE_STEP_MS);
}

static void copy_sample_store(unsigned version)
{
    copy_directory(sample_path(version, "store").text, scratch_path("store").text);
}

static void require_keys(const struct sample *sample)
{
    uint64_t kept = SAMPLE_KEYS - (sample->kind == EVB_COUNTING ? SAMPLE_REMOVED : 0);
    ck_assert_uint_eq(find_range(the_filter, 0, kept), kept - 1);
    ck_assert(!has_text(the_filter, SAMPLE_ALLOWED) && has_text(the_filter, SAMPLE_WORD));
    ck_assert(has_text(the_filter, "aPPLE") == !!(sample->flags & EVB_IGNORE_CASE));
    ck_assert_uint_eq(find_range(the_filter, kept, SAMPLE_KEYS), 0);
    ck_assert_uint_eq(count_of(the_filter), kept + 1);
}

static void require_whole_and_usable(const struct sample *sample)
{
    OK(evb_open(the_store, sample->name, EVB_OPEN_CLEAN, &the_filter));
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.kind == sample->kind && info.flags == sample->flags);
    ck_assert(info.error_rate == sample->error_rate && info.seed == sample->seed);
    ck_assert_uint_eq(info.ttl_ms, sample->kind == EVB_EXPIRING ? DAY_MS : 0);
    ck_assert_uint_eq(info.file_count > 1, info.kind != EVB_FIXED && info.kind != EVB_COUNTING);
    ck_assert_uint_eq(info.added, info.kind == EVB_STATIC ? SAMPLE_KEYS - SAMPLE_BUILT + 1 : 0);
    ck_assert_uint_eq(info.old_part_count, sample->history == MADE_TO_GROW ? SAMPLE_KEYS / 2 : 0);
    ck_assert_uint_eq(info.allowed, 1 + (sample->history == LIST_IN_A_FILE ? SAMPLE_FILED : 0));
    require_mark_of(the_filter, SAMPLE_MARK);
    require_keys(sample);
    OK(verify(NULL));

    ck_assert(add_text(the_filter, SAMPLE_ALLOWED) && add_text(the_filter, "pear"));
    move_clock(DAY_MS);
    uint64_t first_half = find_range(the_filter, 10, SAMPLE_KEYS / 2 - 10);
    ck_assert_uint_eq(first_half, sample->kind == EVB_EXPIRING ? 0 : SAMPLE_KEYS / 2 - 10);
    ck_assert(has_text(the_filter, "pear") && has_text(the_filter, SAMPLE_WORD));
    ck_assert(disallow_text(the_filter, "1019") == (sample->history == LIST_IN_A_FILE));
}

START_TEST(a_stored_filter_opens_whole)
{
    copy_sample_store(SAMPLES[_i].version);
    ck_assert_uint_eq(count_files(scratch_path("store").text, ".allow", NULL),
                      SAMPLES[_i].version > 1);
    require_whole_and_usable(&SAMPLES[_i]);
}
END_TEST

START_TEST(an_export_imports_whole)
{
    OK(import_from(sample_path(SAMPLES[_i].version, SAMPLES[_i].export).text, SAMPLES[_i].name, 0));
    require_whole_and_usable(&SAMPLES[_i]);
}
END_TEST

START_TEST(stored_labels_rebuild_the_catalog)
{
    copy_sample_store((unsigned)_i);
    SYS(unlink(CATALOG));
    OK(repair());
    for (int i = 0; i < LENGTH(SAMPLES); i++)
        if (SAMPLES[i].version == (unsigned)_i)
            require_keys_in(SAMPLES[i].name, SAMPLE_KEYS - SAMPLE_REMOVED);
}
END_TEST

/* The server made it: BF.ADD brief apple, then PEXPIREAT brief 32503680000123. */
START_TEST(a_stored_deadline_holds)
{
    const int64_t deadline_ms = INT64_C(32503680000123);
    copy_directory(sample_path(1, "with-deadline").text, scratch_path("store").text);
    move_clock(deadline_ms - 1 - clock_ms());
    OK(evb_drop_due(the_store, NULL, NULL, NULL));
    the_filter = open_filter(the_store, "brief");
    ck_assert(has_text(the_filter, "apple"));
    ck_assert_uint_eq(info_of(the_filter, 0).deadline_ms, (uint64_t)deadline_ms);
    move_clock(1);
    OK(evb_drop_due(the_store, NULL, NULL, NULL));
    ck_assert_uint_eq(segments_on_disk(), 0);
}
END_TEST

START_TEST(all_that_can_be_stored_has_a_sample)
{
    bool kinds[256] = {0};
    bool layouts[256] = {0};
    bool formats[256] = {0};
    bool rules[256] = {0};
    glob_t files;
    REQUIRE(!glob(sample_path(1, "../*/*/*.seg").text, 0, NULL, &files), "no samples");
    for (char **path = files.gl_pathv; *path; path++) {
        uint32_t layout = field_of(*path, LAYOUT_AT);
        layouts[(uint8_t)layout] = true;
        kinds[(uint8_t)field_of(*path, offsetof(struct fixed_header, params.kind))] = true;
        if (layout != foreign_layout.id)
            continue;
        struct stat file;
        SYS(stat(*path, &file));
        size_t last_page = (size_t)file.st_size - PAGE_BYTES;
        formats[(uint8_t)field_of(*path, last_page + offsetof(struct part_directory, format))] =
            true;
        rules[(uint8_t)field_of(*path, last_page + offsetof(struct part_directory, rule))] = true;
    }
    globfree(&files);
    for (unsigned n = 0; n < 256; n++) {
        ck_assert_msg(kinds[n] == !!evb_kind_name((evb_kind)n), "kind %u", n);
        ck_assert_msg(layouts[n] == !!layout_of(&(struct geometry){.layout = n}), "layout %u", n);
        ck_assert_msg(formats[n] == (n < FOREIGN_FORMATS), "foreign format %u", n);
        ck_assert_msg(rules[n] == (n < FOREIGN_RULES), "probing rule %u", n);
    }
}
END_TEST

enum {
    LATER = 3
};

/* As a later release would: another version, under a checksum that holds. */
static void raise_version(const char *path, size_t checksum_at)
{
    size_t size = 0;
    unsigned char *bytes = read_whole_file(path, &size);
    bytes[offsetof(struct fixed_header, version)] = LATER;
    uint64_t sum = checksum(bytes, checksum_at);
    memcpy(bytes + checksum_at, &sum, sizeof sum);
    write_whole_file(path, bytes, size);
    free(bytes);
}

static void require_refusal_that_changes_nothing(void)
{
    uint64_t before = fingerprint(scratch_path("store").text);
    FAILS(evb_open(the_store, "fixed", 0, &the_filter), EVB_NEWER_FORMAT, "version 3");
    FAILS(verify(NULL), EVB_NEWER_FORMAT, "version 3");
    FAILS(repair(), EVB_NEWER_FORMAT, "version 3");
    FAILS(evb_mirror(the_store, scratch_path("copy").text, NULL), EVB_NEWER_FORMAT, "version 3");
    ck_assert_uint_eq(fingerprint(scratch_path("store").text), before);
}

START_TEST(a_later_segment_is_refused)
{
    copy_sample_store(1);
    OK(evb_open(the_store, "fixed", EVB_OPEN_READ_ONLY, &the_filter));
    struct test_path file = file_of(the_filter, 0);
    close_the_filter();
    raise_version(file.text, offsetof(struct fixed_header, checksum));
    require_refusal_that_changes_nothing();
}
END_TEST

START_TEST(a_later_catalog_is_refused)
{
    copy_sample_store(1);
    struct catalog catalog;
    OK(catalog_write(&catalog, evb_store_location(the_store), 0));
    catalog.store.version = LATER;
    OK(catalog_commit(&catalog));
    catalog_close(&catalog);
    require_refusal_that_changes_nothing();
    FAILS(evb_drop(the_store, "fixed"), EVB_NEWER_FORMAT, "version 3");
}
END_TEST

START_TEST(a_later_export_is_refused)
{
    struct test_path export = scratch_path("export");
    copy_file(sample_path(1, "fixed.evb").text, export.text);
    raise_version(export.text, offsetof(struct export_head, checksum));
    FAILS(import_from(export.text, "fixed", 0), EVB_NEWER_FORMAT, "version 3");
    require_no_filter("fixed");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("samples");
    TCase *tests = add_store_case(suite, "samples");
    tcase_add_checked_fixture(tests, go_back_to_the_samples_time, NULL);
    tcase_add_loop_test(tests, a_stored_filter_opens_whole, 0, LENGTH(SAMPLES));
    tcase_add_loop_test(tests, an_export_imports_whole, 0, LENGTH(SAMPLES));
    tcase_add_loop_test(tests, stored_labels_rebuild_the_catalog, 1, LATER);
    tcase_add_test(tests, a_stored_deadline_holds);
    tcase_add_test(tests, all_that_can_be_stored_has_a_sample);
    tcase_add_test(tests, a_later_segment_is_refused);
    tcase_add_test(tests, a_later_catalog_is_refused);
    tcase_add_test(tests, a_later_export_is_refused);
    return suite;
}
