/* The vectors in docs/format.md are what the library computes. */
#include <inttypes.h>

#include "layout/hash.h"
#include "layout/probe.h"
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
};

static void print_row(FILE *row, const struct hasher *hasher, const struct geometry *geometry,
                      evb_key key)
{
    struct hash hash = hash_key(hasher, key.data, key.size);
    struct table table;
    struct cells cells;
    table_init(&table, geometry, NULL);
    locate_cells(&table, hash, &cells);
    (void)fprintf(row, "| %" PRIu64 " | %u, %u, %u | `%016" PRIx64 "` |", hasher->seed,
                  geometry->lines, geometry->line_cells, geometry->cell_bits, hash.page);
    if (hasher->wide)
        (void)fprintf(row, " `%016" PRIx64 "`", hash.cells);
    (void)fprintf(row, " | %" PRIu64 " |", cells.page);
    for (unsigned i = 0; i < cells.count; i++)
        (void)fprintf(row, " %u", cells.bit[i]);
    (void)fputs(" |\n", row);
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

    const char *top = getenv("top_srcdir");
    REQUIRE(top, "run this test with make check");
    size_t size = 0;
    unsigned char *manual = read_whole_file(path_under(top, "docs/format.md").text, &size);
    REQUIRE(memmem(manual, size, row, strlen(row)), "no row ends in %s", row);
    free(manual);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("vectors");
    tcase_add_loop_test(add_case(suite, "vectors"), the_manual_has_this_vector, 0, LENGTH(VECTORS));
    return suite;
}
