/* The map of the catalog that a process with many handles keeps. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/in_memory.h"
#include "support/support.h"

enum {
    HANDLES = 40
};

static struct handles keep_the_map(evb_store *store)
{
    struct handles handles = open_many(store, HANDLES, EVB_OPEN_READ_ONLY);
    ck_assert_uint_eq(count_maps("catalog.mdb"), 1);
    return handles;
}

static void require_filter(evb_store *store, const char *name, bool is_there)
{
    evb_filter *filter = NULL;
    FAILS(evb_open(store, name, EVB_OPEN_READ_ONLY, &filter), is_there ? 0 : EVB_NOT_FOUND, NULL);
    OK(evb_close(filter));
}

static void create_small(evb_store *store, const char *name)
{
    OK(evb_close(create_filter(store, name, sized(EVB_FIXED, 100, 1e-6))));
}

static void create_next(int index, void *context)
{
    (void)context;
    create_small(the_store, numbered((size_t)index).text);
}

START_TEST(it_follows_a_growing_catalog_and_goes_with_the_handles)
{
    create_many(the_store, HANDLES);
    struct handles handles = keep_the_map(the_store);
    size_t size = size_of(catalog_of(the_store).text);
    for (int i = HANDLES; size_of(catalog_of(the_store).text) == size; i++) {
        require_filter(the_store, numbered((size_t)i).text, false);
        if (i % 16)
            create_next(i, NULL);
        else
            await_worker(start_worker(create_next, i, NULL));
        require_filter(the_store, numbered((size_t)i).text, true);
    }
    ck_assert_uint_eq(count_maps("catalog.mdb"), 1);
    close_many(handles);
    ck_assert_uint_eq(count_maps("catalog.mdb"), 0);
}
END_TEST

START_TEST(it_is_not_taken_for_another_catalog_at_its_path)
{
    const char *directory = evb_store_location(the_store);
    evb_store *other = open_store("other");
    create_many(the_store, HANDLES);
    create_many(other, HANDLES);
    create_small(other, "new");
    struct handles handles = keep_the_map(the_store);
    if (_i) {
        remove_tree(directory);
        SYS(rename(evb_store_location(other), directory));
    } else {
        SYS(unlink(catalog_of(the_store).text));
        OK(evb_repair(the_store, NULL, NULL));
        create_small(the_store, "new");
    }
    require_filter(the_store, "new", true);
    ck_assert_uint_eq(count_maps("catalog.mdb"), 1);
    close_many(handles);
    evb_store_close(other);
}
END_TEST

static void open_and_create(int index, void *context)
{
    (void)context;
    for (size_t i = 0; i < 100; i++) {
        size_t number = index ? i % HANDLES : HANDLES + i;
        if (!index)
            create_next((int)number, NULL);
        require_filter(the_store, numbered(number).text, true);
    }
}

/* With one handle too few, so that the map is let go all the time. */
START_TEST(threads_share_it)
{
    create_many(the_store, HANDLES);
    struct handles handles = open_many(the_store, _i ? HANDLES : 31, EVB_OPEN_READ_ONLY);
    run_threads(4, open_and_create, NULL);
    close_many(handles);
    ck_assert_uint_eq(count_maps("catalog.mdb"), 0);
}
END_TEST

/* The first write copies a file up. It keeps its inode number, and old maps do not see the copy. */
START_TEST(it_and_a_resting_reader_follow_a_store_out_of_a_containers_image)
{
    struct test_path top = scratch_path("layers");
    SYS(mkdir(top.text, 0755));
    SYS(unshare(CLONE_NEWNS));
    SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    SYS(mount("tmpfs", top.text, "tmpfs", 0, NULL));
    evb_store *image = open_store("layers/lower");
    create_many(image, HANDLES);
    evb_store_close(image);
    SYS(chdir(top.text));
    SYS(mkdir("upper", 0755) | mkdir("work", 0755) | mkdir("all", 0755));
    usleep(20000); /* past the tick in which the image's files were born */
    SYS(mount("overlay", "all", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work"));

    evb_store *store = open_store("layers/all");
    struct handles handles = keep_the_map(store);
    OK(evb_rest(handles.at[0]));
    create_small(store, "new");
    require_filter(store, "new", true);
    evb_filter *writer = open_numbered(store, 0, 0);
    add_number(writer, 0);
    ck_assert(has_number(handles.at[0], 0));
    OK(evb_rest(writer));
    OK(evb_close(writer));
    close_many(handles);
    evb_store_close(store);
    SYS(umount2(top.text, MNT_DETACH));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("catalog map");
    TCase *tests = add_store_case(suite, "catalog map");
    tcase_add_test(tests, it_follows_a_growing_catalog_and_goes_with_the_handles);
    tcase_add_loop_test(tests, it_is_not_taken_for_another_catalog_at_its_path, 0, 2);
    if (may_unshare(CLONE_NEWNS))
        tcase_add_test(tests, it_and_a_resting_reader_follow_a_store_out_of_a_containers_image);
    else
        skip_case("overlay", "no privilege to make a mount namespace");
    tcase_add_loop_test(add_store_case(suite, "threads"), threads_share_it, 0, 2);
    return suite;
}
