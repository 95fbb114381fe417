/* A reader checks only part of the branch pages on its way, and must still never miss a record. */
#include "local/storage/catalog_check.h"
#include "support/support.h"

enum {
    FILTERS = 240,
    FLAGS_AT = 10, /* in the head of an LMDB page, which the offsets of its nodes follow */
    LOWER_AT = 12,
    HEAD_BYTES = 16,
    BRANCH = 1,
    NODE_START_BYTES = 12 /* its head, and the part of its key that differs */
};

static unsigned char *bytes;
static struct catalog_image image;
static char keys[FILTERS][256]; /* so long that the tree has three levels */
static unsigned refusals;

static int count_record(void *found, evb_key key, evb_key value)
{
    (void)key, (void)value;
    ++*(unsigned *)found;
    return 0;
}

static unsigned missed_records(void)
{
    unsigned missed = 0;
    for (unsigned i = 0; i <= FILTERS; i++) {
        unsigned found = 0;
        evb_key key = i < FILTERS ? (evb_key){keys[i], strlen(keys[i])} : (evb_key){"f", 1};
        int code = catalog_walk(
            &image, &(struct record_query){key, i < FILTERS, count_record, .context = &found});
        refusals += code != 0;
        missed += !code && found != (i < FILTERS ? 1 : FILTERS);
    }
    return missed;
}

static unsigned two_bytes(size_t at)
{
    return bytes[at] | bytes[at + 1] << 8;
}

static void try_bytes(size_t at, unsigned value)
{
    unsigned before = two_bytes(at);
    memcpy(bytes + at, &(uint16_t){(uint16_t)value}, 2);
    REQUIRE(!missed_records(), "with %#x for %#x at byte %zu", value, before, at);
    memcpy(bytes + at, &(uint16_t){(uint16_t)before}, 2);
}

/* Each node in turn gets the place or the child of every other, and has bits flipped. */
static void harm_branch(size_t page)
{
    size_t end = page + two_bytes(page + LOWER_AT);
    for (size_t place = page + HEAD_BYTES; place < end; place += 2) {
        size_t node = page + two_bytes(place);
        try_bytes(page + LOWER_AT, (unsigned)(place - page));
        for (size_t other = page + HEAD_BYTES; other < end; other += 2) {
            try_bytes(place, two_bytes(other));
            try_bytes(node, two_bytes(page + two_bytes(other)));
        }
        for (unsigned bit = place / 2 % 3; bit < 8 * NODE_START_BYTES; bit += 3)
            try_bytes(node + bit / 8, two_bytes(node + bit / 8) ^ 1U << bit % 8);
    }
}

START_TEST(damage_in_a_branch_page_hides_no_record)
{
    for (unsigned i = 0; i < FILTERS; i++) {
        (void)snprintf(keys[i], sizeof keys[i], "f%03u %0240d", i, 0);
        evb_options options = sized(EVB_FIXED, 100, 1e-3);
        OK(evb_create(the_store, keys[i] + 1, &options, 0, NULL));
    }
    bytes = read_whole_file(catalog_of(the_store).text, &image.size);
    image = (struct catalog_image){(const char *)bytes, image.size, "the catalog"};
    ck_assert(!missed_records() && !refusals);
    unsigned branches = 0;
    for (size_t page = 0; page < image.size; page += PAGE) {
        if (two_bytes(page + FLAGS_AT) != BRANCH)
            continue;
        bytes[page] ^= 1; /* its number, to tell whether it is in use */
        bool in_use = catalog_walk(&image, NULL) != 0;
        bytes[page] ^= 1;
        if (in_use)
            harm_branch(page);
        branches += in_use;
    }
    ck_assert(branches >= 3 && refusals);
    free(bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lookups");
    tcase_add_test(add_store_case(suite, "lookups"), damage_in_a_branch_page_hides_no_record);
    return suite;
}
