/* The library computes the vectors in docs/format.md, and those of long ignore-case keys. */
#include <inttypes.h>

#include "layout/hash.h"
#include "layout/layout.h"
#include "layout/slots.h"
#include "layout/static.h"
#include "support/support.h"

static const struct {
    const char *key; /* NULL for 300 times "a" */
    struct hasher hasher;
    struct geometry geometry;
} VECTORS[] = {
    {"", {0}, {1000, 2, 6, 1}},
    {"apple", {0}, {1000, 2, 6, 1}},
    {"apple", {.seed = 42}, {1000, 3, 3, 1}},
    {"apple", {.wide = true}, {1000, 2, 5, 1}},
    {"apple", {0}, {1000, 2, 4, 4}},
    {NULL, {.seed = 42, .wide = true}, {1000, 1, 6, 1}},
    {"", {0}, {1000, 1, 12, 2}},
    {"apple", {0}, {1000, 1, 12, 2}},
    {"apple", {.seed = 42, .wide = true}, {1000, 1, 9, 2}},
};

static void print_row(FILE *row, const struct hasher *hasher, const struct geometry *geometry,
                      evb_key key)
{
    struct hash hash = hash_key(hasher, key.data, key.size);
    struct table table;
    struct cells cells;
    table_init(&table, geometry, NULL);
    (table.layout->locate ? table.layout : &bits_layout)->locate(&table, hash, &cells);
    (void)fprintf(row, "| %" PRIu64 " | %u, %u, %u | `%016" PRIx64 "` |", hasher->seed,
                  geometry->lines, geometry->line_cells, geometry->layout, hash.page);
    if (hasher->wide)
        (void)fprintf(row, " `%016" PRIx64 "`", hash.cells);
    (void)fprintf(row, " | %" PRIu64 " |", cells.page);
    for (unsigned i = 0; i < cells.count; i++)
        (void)fprintf(row, " %u", cells.bit[i]);
    (void)fputs(" |\n", row);
}

static void require_in_manual(const char *row)
{
    const char *top = getenv("top_srcdir");
    REQUIRE(top, "run this test with make check");
    size_t size = 0;
    unsigned char *manual = read_whole_file(path_under(top, "docs/format.md").text, &size);
    REQUIRE(memmem(manual, size, row, strlen(row)), "no row ends in %s", row);
    free(manual);
}

START_TEST(the_manual_has_this_vector)
{
    char long_key[301] = "";
    memset(long_key, 'a', sizeof long_key - 1);
    char row[512];
    FILE *stream = fmemopen(row, sizeof row, "w");
    print_row(stream, &VECTORS[_i].hasher, &VECTORS[_i].geometry,
              text_key(VECTORS[_i].key ? VECTORS[_i].key : long_key));
    SYS(fclose(stream));
    require_in_manual(row);
}
END_TEST

static const struct {
    struct hasher hasher;
    unsigned planes;
    unsigned level;
} STATIC_VECTORS[] = {
    {{0}, 14, 0},
    {{0}, 14, 1},
    {{0}, 7, 2},
    {{.seed = 42, .wide = true}, 30, 0},
    {{.seed = 42, .wide = true}, 30, 1},
};

START_TEST(the_manual_has_this_static_vector)
{
    const struct hasher *hasher = &STATIC_VECTORS[_i].hasher;
    unsigned planes = STATIC_VECTORS[_i].planes;
    struct hash hash = hash_key(hasher, "apple", 5);
    for (unsigned level = 0; level < STATIC_VECTORS[_i].level; level++)
        hash = (struct hash){for_next_level(hash.page), for_next_level(hash.cells)};
    char row[256];
    (void)snprintf(row, sizeof row,
                   "| %" PRIu64 " | %u | %u | `%016" PRIx64 "` | `%016" PRIx64 "` | %" PRIu64
                   " | %u | `%" PRIx64 "` | `%" PRIx64 "` |\n",
                   hasher->seed, planes, STATIC_VECTORS[_i].level, hash.page, hash.cells,
                   high_product(hash.page, UINT64_C(1000) * PAGE_LINES), rank_of(hash.cells),
                   row_of(hash.cells) & UINT64_MAX >> (64 - row_bits(planes)),
                   fingerprint_of(hash.cells) & UINT64_MAX >> (64 - planes));
    require_in_manual(row);
}
END_TEST

static const struct {
    struct hasher hasher;
    const struct layout *layout;
    unsigned salt;
} SLOT_VECTORS[] = {
    {{0}, &counted_16_layout, 0},   {{0}, &counted_21_layout, 0},
    {{0}, &counted_32_layout, 1},   {{.seed = 42, .wide = true}, &counted_64_layout, 2},
    {{0}, &timed_32_layout, 65535}, {{.seed = 42, .wide = true}, &timed_64_layout, 0},
};

START_TEST(the_manual_has_this_slot_vector)
{
    enum {
        PAGES = 1000
    };
    static uint64_t words[PAGES * PAGE_WORDS];
    const struct layout *layout = SLOT_VECTORS[_i].layout;
    struct geometry geometry = slots_geometry(layout, PAGES, SLOT_VECTORS[_i].salt);
    struct table table;
    table_init(&table, &geometry, words);
    struct hash hash = hash_key(&SLOT_VECTORS[_i].hasher, "apple", 5);
    struct place place = place_of(&table, hash);
    char row[256];
    (void)snprintf(row, sizeof row,
                   "| %" PRIu64 " | %u | %u | `%016" PRIx64 "` | `%016" PRIx64 "` | `%" PRIx64
                   "` | %td | %td |\n",
                   SLOT_VECTORS[_i].hasher.seed, geometry.layout, salt_of(&geometry), hash.page,
                   hash.cells, place.prints & table.slots.print_count,
                   (place.buckets[0] - table.words) / table.slots.bucket_words,
                   (place.buckets[1] - table.words) / table.slots.bucket_words);
    require_in_manual(row);
}
END_TEST

/* From libxxhash's one-shot XXH3 of the lower-cased key. They are part of the format. */
static const struct {
    size_t size;
    uint64_t seed;
    uint64_t narrow;
    struct hash wide;
} FOLDED[] = {
    {256, 42, 0x7917ee3384e928b8, {0xa21da71601e793f6, 0x7917ee3384e928b8}},
    {257, 42, 0x712e6a882eacff5e, {0xd4934c9a9ad539fa, 0x712e6a882eacff5e}},
    {1025, 42, 0xfda510dafbb96a28, {0x3318686f4919c50f, 0xfda510dafbb96a28}},
    {5000, 0xfedcba9876543210, 0x25791377304f422f, {0xcc618445596faa9f, 0x25791377304f422f}},
};

START_TEST(a_long_ignore_case_key_has_this_hash)
{
    static const char pattern[] = "Mixed-CASE@[Zz]`{\xc3\x89";
    size_t size = FOLDED[_i].size;
    char *key = malloc(size);
    for (size_t i = 0; i < size; i++)
        key[i] = pattern[i % (sizeof pattern - 1)];

    struct hasher hasher = {.seed = FOLDED[_i].seed, .fold_case = true};
    struct hash narrow = hash_key(&hasher, key, size);
    hasher.wide = true;
    struct hash wide = hash_key(&hasher, key, size);
    free(key);
    ck_assert_uint_eq(narrow.page, FOLDED[_i].narrow);
    ck_assert_uint_eq(narrow.cells, FOLDED[_i].narrow);
    ck_assert_uint_eq(wide.page, FOLDED[_i].wide.page);
    ck_assert_uint_eq(wide.cells, FOLDED[_i].wide.cells);
}
END_TEST

START_TEST(the_inline_hash_is_xxh3_at_every_length)
{
    unsigned char key[INLINE_KEY_BYTES];
    for (size_t size = 1; size <= sizeof key; size++) {
        key[size - 1] = (unsigned char)(size * 167);
        ck_assert_uint_eq(hash_inline(key, size).page, XXH3_64bits(key, size));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("vectors");
    TCase *tests = add_case(suite, "vectors");
    tcase_add_test(tests, the_inline_hash_is_xxh3_at_every_length);
    tcase_add_loop_test(tests, the_manual_has_this_vector, 0, LENGTH(VECTORS));
    tcase_add_loop_test(tests, the_manual_has_this_static_vector, 0, LENGTH(STATIC_VECTORS));
    tcase_add_loop_test(tests, the_manual_has_this_slot_vector, 0, LENGTH(SLOT_VECTORS));
    tcase_add_loop_test(tests, a_long_ignore_case_key_has_this_hash, 0, LENGTH(FOLDED));
    return suite;
}
