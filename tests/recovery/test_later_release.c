/* In a store of version 2, a kind, layout or flag that we do not know affects one filter alone. */
#include "base/checksum.h"
#include "harm.h"
#include "local/storage/entry.h"

enum {
    KEYS = 1000,
    UNKNOWN_KIND = 0,
    UNKNOWN_FLAG,
    UNKNOWN_LAYOUT,
    UNKNOWN_ENTRY_BYTE,
    WAYS
};

#define COPY scratch_path("copy").text

static struct test_path later_file;

static void change_params(int way, struct params *params)
{
    params->kind = way == UNKNOWN_KIND ? 99 : params->kind;
    params->flags |= way == UNKNOWN_FLAG ? 1U << 30 : 0;
}

static void make_two_filters(void)
{
    the_filter = filled("later", EVB_FIXED, KEYS);
    later_file = file_of(the_filter, 0);
    allow_text(the_filter, "listed");
    close_the_filter();
    the_filter = filled("seen", EVB_GROWING, KEYS);
    allow_text(the_filter, "listed");
    OK(evb_sync_mark(the_filter, "row 7", 0));
    close_the_filter();
}

static void write_as_a_later_release(int way, unsigned catalog_version)
{
    size_t size = 0;
    unsigned char *bytes = read_whole_file(later_file.text, &size);
    struct fixed_header fixed;
    memcpy(&fixed, bytes, sizeof fixed);
    free(bytes);
    fixed.version = 2;
    fixed.shape.geometry.layout += way == UNKNOWN_LAYOUT ? 1000 : 0;
    change_params(way, &fixed.params);
    fixed.checksum = checksum(&fixed, offsetof(struct fixed_header, checksum));
    overwrite(later_file.text, 0, &fixed, sizeof fixed);

    struct catalog catalog;
    struct entry entry;
    OK(catalog_write(&catalog, evb_store_location(the_store), 0));
    OK(entry_get(&catalog, "later", &entry));
    change_params(way, &entry.params);
    entry.unused = way == UNKNOWN_ENTRY_BYTE;
    OK(entry_put(&catalog, &entry));
    catalog.store.version = catalog_version;
    OK(catalog_commit(&catalog));
    catalog_close(&catalog);
}

static void require_the_other_filter_whole(evb_store *store)
{
    evb_filter *seen = open_filter(store, "seen");
    ck_assert_uint_eq(find_range(seen, 0, KEYS), KEYS);
    ck_assert_uint_eq(info_of(seen, 0).allowed, 1);
    require_mark_of(seen, "row 7");
    OK(evb_close(seen));
}

static int count_visit(void *context, const char *name, const evb_info *info, const char *problem)
{
    bool later = strcmp(name, "later") == 0;
    REQUIRE(later ? !info && strstr(problem, "later release") : info && !problem, "%s", name);
    ++*(int *)context;
    return 0;
}

START_TEST(it_is_listed_and_refused_and_nothing_harms_it)
{
    make_two_filters();
    write_as_a_later_release(_i, 2);
    uint64_t before = fingerprint(scratch_path("store").text);
    evb_options options = sized(EVB_FIXED, KEYS, 1e-4);
    int visits = 0;
    FAILS(evb_list(the_store, count_visit, &visits), EVB_NEWER_FORMAT, "'later'");
    ck_assert_int_eq(visits, 2);
    FAILS(evb_open(the_store, "later", 0, &the_filter), EVB_NEWER_FORMAT, "later release");
    FAILS(evb_rename(the_store, "later", "seen", EVB_REPLACE), EVB_NEWER_FORMAT, "later release");
    FAILS(evb_clear(the_store, "later"), EVB_NEWER_FORMAT, "later release");
    FAILS(evb_create(the_store, "later", &options, 0, NULL), EVB_EXISTS, "later");
    FAILS(verify(NULL), EVB_NEWER_FORMAT, "later release");
    OK(verify("seen"));
    FAILS(repair(), EVB_NEWER_FORMAT, "later release");
    ck_assert_uint_eq(fingerprint(scratch_path("store").text), before);
    require_the_other_filter_whole(the_store);
    OK(evb_drop(the_store, "later"));
    ck_assert(!exists(later_file.text));
    OK(verify(NULL));
}
END_TEST

START_TEST(a_mirror_copies_the_others_and_keeps_its_own_copy)
{
    make_two_filters();
    OK(evb_mirror(the_store, COPY, NULL));
    write_as_a_later_release(_i, 2);
    OK(evb_close(filled("fresh", EVB_FIXED, KEYS)));
    FAILS(evb_mirror(the_store, COPY, NULL), EVB_NEWER_FORMAT, "'later' was not copied");
    evb_store *copy = open_store("copy");
    require_the_other_filter_whole(copy);
    for (const char *const *name = (const char *[]){"later", "fresh", NULL}; *name; name++) {
        evb_filter *filter = open_filter(copy, *name);
        ck_assert_uint_eq(find_range(filter, 0, KEYS), KEYS);
        ck_assert(info_of(filter, 0).unclean == (strcmp(*name, "later") == 0));
        OK(evb_close(filter));
    }
    unsigned version = 0;
    OK(evb_store_format(the_store, &version));
    ck_assert_uint_eq(version, 2);
    OK(evb_store_format(copy, &version));
    ck_assert_uint_eq(version, 1);
    evb_store_close(copy);
}
END_TEST

START_TEST(a_rebuilt_catalog_still_has_it)
{
    make_two_filters();
    write_as_a_later_release(_i, 2);
    copy_file(later_file.text, scratch_path("saved").text);
    SYS(unlink(CATALOG));
    FAILS(repair(), EVB_NEWER_FORMAT, "later release");
    require_keys_in("seen", KEYS);
    FAILS(evb_open(the_store, "later", 0, &the_filter), EVB_NEWER_FORMAT, "later release");
    size_t sizes[2];
    unsigned char *now = read_whole_file(later_file.text, &sizes[0]);
    unsigned char *saved = read_whole_file(scratch_path("saved").text, &sizes[1]);
    ck_assert(sizes[0] == sizes[1] && memcmp(now, saved, sizes[0]) == 0);
    free(now);
    free(saved);
    unsigned version = 0;
    OK(evb_store_format(the_store, &version));
    ck_assert_uint_eq(version, 2);
}
END_TEST

START_TEST(in_version_1_it_is_damage)
{
    make_two_filters();
    write_as_a_later_release(UNKNOWN_KIND, 1);
    FAILS(evb_open(the_store, "later", 0, &the_filter), EVB_DAMAGED, "damaged record");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("later release");
    TCase *tests = add_store_case(suite, "unknown");
    tcase_add_loop_test(tests, it_is_listed_and_refused_and_nothing_harms_it, 0, WAYS);
    tcase_add_loop_test(tests, a_mirror_copies_the_others_and_keeps_its_own_copy, 0, WAYS);
    tcase_add_loop_test(tests, a_rebuilt_catalog_still_has_it, 0, UNKNOWN_ENTRY_BYTE);
    tcase_add_test(tests, in_version_1_it_is_damage);
    return suite;
}
