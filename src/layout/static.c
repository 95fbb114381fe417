/* The static layout's table, with its probe in plain C. */
#include "layout/static.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TARGET
#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t parities(const struct table *table, const char *line, uint64_t row)
{
    const struct static_table *own = table->extra;
    uint64_t found = 0;
    for (unsigned plane = table->geometry.line_cells; plane-- > 0;) {
        uint64_t bits = 0;
        memcpy(&bits, line + own->plane_bytes[plane][0], sizeof bits);
        found = 2 * found + (uint64_t)__builtin_parityll(bits >> own->plane_shift[plane] & row);
    }
    return found;
}

#include "layout/static_template.h"

static size_t check_no_keys(const struct table *table, struct key_batch *batch, bool *present)
{
    (void)table;
    memset(present, 0, batch->count);
    return 0;
}

static bool is_empty(const struct geometry *geometry)
{
    return geometry->pages == 1;
}

static const struct probe *choose(const struct geometry *geometry, enum simd simd)
{
    static const struct probe empty = {
        .check_key = check_any_key, .check_one = check_one, .check = check_no_keys};
    if (is_empty(geometry))
        return &empty;
    return simd == SIMD_AVX512 ? static_avx512_probe()
           : simd == SIMD_AVX2 ? static_avx2_probe()
                               : &probe;
}

unsigned planes_for(double error_rate)
{
    unsigned planes = LEAST_PLANES;
    while (ldexp(1, -(int)planes) > 0.98 * error_rate || planes == 8)
        planes++;
    return planes;
}

/* Exact only for no keys: how many fit in each line is known once it is built. */
static struct geometry plan(const struct layout *layout, double keys, double error_rate,
                            double most_pages)
{
    (void)most_pages;
    unsigned planes = planes_for(error_rate);
    double line_keys = row_bits(planes) - 0.77 * log(row_bits(planes));
    uint64_t pages = (uint64_t)ceil(keys / line_keys / PAGE_LINES);
    return (struct geometry){sealed_pages(pages), 1, (uint16_t)planes, layout->id};
}

static bool valid(const struct layout *layout, const struct geometry *geometry)
{
    (void)layout;
    unsigned planes = geometry->line_cells;
    return geometry->lines == 1 && planes >= LEAST_PLANES && planes != 8 && planes <= MAX_PLANES;
}

static void place_planes(struct static_table *own, unsigned planes)
{
    for (unsigned plane = 0; plane < planes; plane++) {
        unsigned bit = plane * row_bits(planes);
        unsigned start = bit / 8 < LINE_BYTES - 8 ? bit / 8 : LINE_BYTES - 8;
        if (plane % 2 == 0)
            own->pair_start[plane / 2] =
                (uint8_t)(start < LINE_BYTES - 16 ? start : LINE_BYTES - 16);
        unsigned in_pair = plane / 16 * 16 + plane % 8 / 2 * 4 + plane % 16 / 8 * 2 + plane % 2;
        own->plane_shift[plane] = own->pair_shift[in_pair] = bit - 8 * start;
        for (unsigned i = 0; i < 8; i++) {
            own->plane_bytes[plane][i] = (uint8_t)(start + i);
            own->pair_bytes[in_pair][i] = (uint8_t)(start + i - own->pair_start[plane / 2]);
        }
    }
}

static bool directory_whole(const struct table *table, const struct level_directory *directory)
{
    if (is_empty(&table->geometry))
        return all_zeros((const uint64_t *)directory, PAGE_WORDS);
    return directory->checksum == checksum(directory, offsetof(struct level_directory, checksum));
}

static int open_table(struct table *table, const char *path)
{
    struct level_directory directory = *(const struct level_directory *)last_page(table);
    unsigned planes = table->geometry.line_cells;
    struct static_table *own = aligned_alloc(alignof(struct static_table), sizeof *own);
    if (!own)
        return fail_memory();
    *own = (struct static_table){.row_mask = UINT64_MAX >> (64 - row_bits(planes)),
                                 .fingerprint_mask = UINT64_MAX >> (64 - planes)};
    place_planes(own, planes);
    uint64_t pages = 0;
    while (own->levels < MAX_LEVELS && directory.pages[own->levels] - 1 < table->geometry.pages) {
        pages += own->pages[own->levels] = directory.pages[own->levels];
        own->levels++;
    }
    table->extra = own;
    table->home_lines = own->pages[0] * PAGE_LINES;
    if (!directory_whole(table, &directory) || sealed_pages(pages) != table->geometry.pages)
        return fail(EVB_DAMAGED, "%s is damaged: the static filter's index cannot be read", path);
    return 0;
}

static struct contents predict(const struct table *table, double keys)
{
    if (is_empty(&table->geometry))
        return (struct contents){0};
    return (struct contents){keys, 0.5, ldexp(1, -table->geometry.line_cells)};
}

static int verify(const struct segment_reader *reader)
{
    const struct table *table = reader->table;
    const struct static_table *own = table->extra;
    uint64_t pages = 0;
    for (unsigned level = 0; level < own->levels; level++)
        pages += own->pages[level];
    int code = verify_sums(reader, pages);
    if (!code && !directory_whole(table, last_page(table)))
        return fail(EVB_DAMAGED, "%s is damaged near its end", reader->path);
    return code;
}

const struct layout static_layout = {
    .id = LAYOUT_STATIC,
    .version = 2,
    .cell_bits = 1,
    .sealed = true,
    .plan = plan,
    .valid = valid,
    .open = open_table,
    .probe = choose,
    .predict = predict,
    .combine = page_copy,
    .verify = verify,
};
