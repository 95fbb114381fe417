/*
 * The samples of imported filters: a small file for each rule, a store with their imports, and an
 * export. To write a new set: SAMPLES=NEW-DIRECTORY CK_RUN_CASE=write test_foreign
 */
#include <sys/stat.h>

#include "foreign/old_filters.h"

/* Part of the samples: add to it, but change nothing. Each old filter has the numbers below 20. */
static const struct {
    const char *name;
    struct recipe recipe;
} SAMPLES[] = {{"pybloom-scalable", {"pybloom", PYBLOOM_SCALABLE, WITH_XXH3, 2, 21, 8, 0}},
               {"pybloom-plain", {"pybloom", PYBLOOM, 0, 1, 31, 40, 0}},
               {"redisbloom-first", {"redisbloom", REDIS_DUMP, NARROW, 1, 301, 9, 0}},
               {"redisbloom-lzf", {"redisbloom", REDIS_DUMP, WITH_LZF, 2, 1001, 3, 4}},
               {"scandump-narrow", {"redisbloom", REDIS_SCANDUMP, NARROW, 2, 256, 9, 1}},
               {"guava-first", {"guava", GUAVA, NARROW, 1, 448, 9, 0}},
               {"guava-long", {"guava-long", GUAVA, 0, 1, 512, 9, 0}},
               {"go-bloom-big", {"go-bloom", GO_BLOOM, 0, 1, 401, 9, 0}},
               {"go-bloom-little", {"go-bloom", GO_BLOOM, NOT_SWAPPED, 1, 401, 9, 0}},
               {"dcso-plain", {"dcso", DCSO, 0, 1, 401, 9, 0}},
               {"guava-int", {"guava-int", GUAVA, 0, 1, 512, 9, 0}},
               {"pybloom-md5", {"pybloom", PYBLOOM, 0, 1, 61, 8, 0}},
               {"pybloom-sha256", {"pybloom", PYBLOOM, 0, 1, 31, 14, 0}},
               {"pybloom-sha384", {"pybloom", PYBLOOM, 0, 1, 31, 20, 0}},
               {"pybloom-long-words", {"pybloom", PYBLOOM, 0, 1, 32771, 2, 0}}};

enum {
    SAMPLE_KEYS = 20
};

/* The first sample also got the key "later", and was exported. */
#define EXPORT "imported.evb"

static struct test_path sample_path(const char *name)
{
    const char *top = getenv("top_srcdir");
    REQUIRE(top, "run this test with make check");
    return path_under(path_under(top, "tests/samples/foreign").text, name);
}

static void require_sample(const char *name, int sample)
{
    evb_filter *filter = open_filter(the_store, name);
    evb_info *info = NULL;
    OK(evb_describe(filter, 0, &info));
    ck_assert_str_eq(info->imported_from, SAMPLES[sample].recipe.from);
    evb_info_free(info);
    ck_assert_uint_eq(find_range(filter, 0, SAMPLE_KEYS), SAMPLE_KEYS);
    ck_assert_uint_le(find_range(filter, SAMPLE_KEYS, 1000), 20);
    ck_assert(add_text(filter, "later") == (sample > 0));
    OK(evb_close(filter));
    OK(verify(name));
}

START_TEST(the_stored_filters_open_whole)
{
    copy_directory(sample_path("store").text, scratch_path("store").text);
    for (int i = 0; i < LENGTH(SAMPLES); i++)
        require_sample(SAMPLES[i].name, i);
}
END_TEST

START_TEST(the_export_imports_whole)
{
    OK(import_from(sample_path(EXPORT).text, "copy", 0));
    require_sample("copy", 0);
}
END_TEST

/* Programs compare it to know that a filter came from a file, so it must never change. */
START_TEST(an_import_has_the_checksum_that_it_had)
{
    copy_directory(sample_path("store").text, scratch_path("store").text);
    for (int i = 0; i < LENGTH(SAMPLES); i++) {
        import_old(make_old(SAMPLES[i].recipe, SAMPLE_KEYS));
        evb_filter *stored = open_filter(the_store, SAMPLES[i].name);
        ck_assert_uint_eq(info_of(the_filter, 0).old_part_checksum,
                          info_of(stored, 0).old_part_checksum);
        OK(evb_close(stored));
    }
}
END_TEST

/* The old libraries' files are where tests/fuzz/foreign.c starts, in the form that it takes. */
static void write_old_file(const char *path, const struct old_filter *old)
{
    struct bytes file = {0};
    append(&file, &old->first_chunk.size, old->first_chunk.size ? 1 : 0);
    append(&file, old->file.data, old->file.size);
    append(&file, old->first_chunk.data, old->first_chunk.size);
    write_whole_file(path, file.data, file.size);
    free(file.data);
}

START_TEST(write_samples)
{
    const char *directory = getenv("SAMPLES");
    REQUIRE(directory, "set SAMPLES to a new directory");
    SYS(mkdir(directory, 0777));
    for (int i = 0; i < LENGTH(SAMPLES); i++) {
        struct old_filter *old = make_old(SAMPLES[i].recipe, SAMPLE_KEYS);
        write_old_file(path_under(directory, SAMPLES[i].name).text, old);
        import_old(old);
        if (!i) {
            add_text(the_filter, "later");
            OK(evb_sync(the_filter));
            export_to(the_filter, path_under(directory, EXPORT).text);
        }
        close_the_filter();
        OK(evb_rename(the_store, "old", SAMPLES[i].name, 0));
    }
    copy_directory(evb_store_location(the_store), path_under(directory, "store").text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("foreign samples");
    TCase *tests = add_store_case(suite, "samples");
    tcase_add_test(tests, the_stored_filters_open_whole);
    tcase_add_test(tests, the_export_imports_whole);
    tcase_add_test(tests, an_import_has_the_checksum_that_it_had);
    if (getenv("SAMPLES"))
        tcase_add_test(add_store_case(suite, "write"), write_samples);
    return suite;
}
