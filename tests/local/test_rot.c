/* Bits that rot move no change time, so a writer takes the catalog for one that it has checked. */
#include <fcntl.h>
#include <sys/mman.h>

#include "support/in_memory.h"
#include "support/support.h"

enum {
    FILTERS = 60,
    LONG_NAMES = 120,
    DROPS = 10,
    ENTRY_TAG = 'f',
    FREE_SPACE_AT = 12, /* two 16-bit offsets in the head of an LMDB page */
    RECORD_BYTES = 64
};

static unsigned char *image;
static unsigned char *original;
static size_t image_size;

/* At every copy of its key, old ones too. On tmpfs a map's writes move no time. */
static void flip_near(const char *name, bool in_record, unsigned bit)
{
    size_t length = strlen(name);
    for (size_t at = 1; at + length + RECORD_BYTES < image_size; at++) {
        if (original[at - 1] != ENTRY_TAG || memcmp(original + at, name, length) != 0)
            continue;
        size_t byte = (in_record ? at + length : at / PAGE * PAGE + FREE_SPACE_AT) + bit / 8;
        image[byte] = original[byte] ^ 1U << bit % 8;
    }
}

/* Clearing that filter makes the commit that later writers trust. */
static void map_trusted_catalog(evb_store *store, const char *name)
{
    image_size = size_of(catalog_of(store).text);
    int fd = open(catalog_of(store).text, O_RDWR);
    image = mmap(NULL, image_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    REQUIRE(image != MAP_FAILED, "mmap: %m");
    SYS(close(fd));
    OK(evb_clear(store, name));
    original = read_whole_file(catalog_of(store).text, &(size_t){0});
}

START_TEST(a_writer_meets_rot_with_an_error)
{
    char name[32];
    for (int i = 0; i < FILTERS; i++) {
        (void)snprintf(name, sizeof name, "filter %02d", i);
        OK(evb_close(create_filter(the_store, name, sized(EVB_FIXED, 100, 1e-3))));
    }
    map_trusted_catalog(the_store, name);

    bool in_record = _i;
    for (unsigned bit = 0; bit < 8 * (in_record ? RECORD_BYTES : 4); bit++) {
        (void)snprintf(name, sizeof name, "filter %02u", bit % FILTERS);
        flip_near(name, in_record, bit);
        FAILS(evb_rename(the_store, name, "other", 0), EVB_DAMAGED, "run repair");
        FAILS(evb_drop(the_store, name), EVB_DAMAGED, "run repair");
        memcpy(image, original, image_size);
    }
    OK(evb_verify(the_store, NULL, NULL, NULL));
    free(original);
    SYS(munmap(image, image_size));
}
END_TEST

/* Few fit in a page, so a few drops make LMDB rebalance. */
static struct test_path long_name(int number)
{
    struct test_path name;
    (void)snprintf(name.text, sizeof name.text, "%03d %0200d", number, 0);
    return name;
}

enum change {
    FIRST_ADD,      /* which only puts a record, and reads nothing before it takes the lock */
    DROPS_AT_START, /* where a page has a neighbour only on its right */
    DROPS_IN_MIDDLE,
    CHANGES
};

enum outcome {
    MET,
    PASSED_BY,
    IN_A_FREE_PAGE,
    OUTCOMES
};

/* If LMDB reaches the page unchecked, it frees it, and may copy the rot to another. */
static enum outcome change_beside_rot(enum change change, size_t page)
{
    evb_store *store = open_store("copy");
    copy_directory(evb_store_location(the_store), evb_store_location(store));
    map_trusted_catalog(store, long_name(0).text);
    evb_filter *filter = open_filter(store, long_name(LONG_NAMES / 2).text);
    size_t at = page * PAGE + FREE_SPACE_AT + 2;
    image[at] = original[at] ^= 2;
    bool in_use = evb_verify(store, NULL, NULL, NULL) != 0;
    int code = change == FIRST_ADD ? evb_begin_adds(&filter, 1) : 0;
    for (int i = 0; change != FIRST_ADD && !code && i < DROPS; i++)
        code =
            evb_drop(store, long_name(i + (change == DROPS_IN_MIDDLE ? LONG_NAMES / 2 : 0)).text);
    REQUIRE(!code || code == EVB_DAMAGED, "%s", evb_last_error());
    REQUIRE(!in_use || evb_verify(store, NULL, NULL, NULL), "page %zu was used unchecked", page);
    if (memcmp(image + page * PAGE, original + page * PAGE, PAGE) == 0)
        image[at] ^= 2;
    REQUIRE(evb_verify(store, NULL, NULL, NULL) == 0, "the rot in page %zu has spread", page);
    OK(evb_close(filter));
    free(original);
    SYS(munmap(image, image_size));
    remove_tree(evb_store_location(store));
    evb_store_close(store);
    return code ? MET : in_use ? PASSED_BY : IN_A_FREE_PAGE;
}

START_TEST(a_writer_checks_every_page_that_it_reaches_and_not_all)
{
    for (int i = 0; i < LONG_NAMES; i++)
        OK(evb_close(create_filter(the_store, long_name(i).text, sized(EVB_FIXED, 100, 1e-3))));
    unsigned outcomes[OUTCOMES] = {0};
    for (size_t page = 2; page < size_of(catalog_of(the_store).text) / PAGE; page++)
        outcomes[change_beside_rot(_i, page)]++;
    ck_assert(outcomes[MET] && outcomes[PASSED_BY]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rot");
    TCase *tests = add_store_case(suite, "rot");
    tcase_add_loop_test(tests, a_writer_meets_rot_with_an_error, 0, 2);
    tcase_add_loop_test(tests, a_writer_checks_every_page_that_it_reaches_and_not_all, 0, CHANGES);
    return suite;
}
