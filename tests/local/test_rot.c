/* Bits that rot move no change time, so a writer takes the catalog for one that it has checked. */
#include <fcntl.h>
#include <sys/mman.h>

#include "support/support.h"

enum {
    FILTERS = 60,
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

START_TEST(a_writer_meets_rot_with_an_error)
{
    char name[32];
    for (int i = 0; i < FILTERS; i++) {
        (void)snprintf(name, sizeof name, "filter %02d", i);
        OK(evb_close(create_filter(the_store, name, sized(EVB_FIXED, 100, 1e-3))));
    }
    image_size = size_of(catalog_of(the_store).text);
    int fd = open(catalog_of(the_store).text, O_RDWR);
    image = mmap(NULL, image_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    REQUIRE(image != MAP_FAILED, "mmap: %m");
    SYS(close(fd));
    OK(evb_clear(the_store, name));
    original = read_whole_file(catalog_of(the_store).text, &(size_t){0});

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

__attribute__((constructor)) static void keep_stores_in_memory(void)
{
    setenv("TMPDIR", "/dev/shm", 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("rot");
    tcase_add_loop_test(add_store_case(suite, "rot"), a_writer_meets_rot_with_an_error, 0, 2);
    return suite;
}
