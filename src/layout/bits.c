/* The default layout, with its probe in plain C: the reference that the SIMD one must match. */
#include "layout/model.h"
#include "layout/page_lines.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))

static inline uint64_t bits_set(uint64_t word)
{
    return word;
}

INLINE bool has_cells(const struct table *table, unsigned lines, const struct key_line *at)
{
    return cells_are_set(table, lines, at, bits_set);
}

INLINE unsigned add_to_lines(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct targets targets;
    find_targets(table, lines, at, bits_set, &targets);
    return set_bits(&targets, lines * HALVES);
}

INLINE bool add_privately(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct targets targets;
    find_targets(table, lines, at, bits_set, &targets);
    return set_bits_privately(&targets, lines * HALVES);
}

#define PROBE one_line
#define LINES 1
#include "layout/probe_template.h"

#define SCREEN one_line_check
#define PROBE two_lines
#define LINES 2
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

#define PROBE any_lines
#define LINES table->geometry.lines
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

static const struct probe *choose(const struct geometry *geometry, enum simd simd)
{
    if (simd)
        return bits_avx2_probe(geometry->lines);
    return geometry->lines == 1 ? &one_line : geometry->lines == 2 ? &two_lines : &any_lines;
}

static void locate(const struct table *table, struct hash hash, struct cells *cells)
{
    cells->page = page_of(table, hash);
    cells->count = 0;
    for (unsigned part = 0; part < table->geometry.lines; part++) {
        uint64_t choice = remix(hash.cells, part);
        size_t line = line_offset(table, choice, part);
        for (unsigned half = 0; half < HALVES; half++)
            for (unsigned cell = 0; cell < cells_in_lane(table, half); cell++)
                cells->bit[cells->count++] =
                    (uint16_t)(64 * (line + HALF_WORDS * half + word_in_half(choice, half)) +
                               bit_of_cell(table, choice, half, cell));
    }
}

const struct layout bits_layout = {
    .id = LAYOUT_BITS,
    .version = 1,
    .cell_bits = 1,
    .lanes = HALVES,
    .max_lines = MAX_LINES,
    .faster = &one_line_layout,
    .plan = model_plan,
    .capacity = model_capacity,
    .valid = model_valid,
    .prepare = page_lines_prepare,
    .probe = choose,
    .locate = locate,
    .predict = model_predict,
    .measure = fill_stats_add,
    .summarize = fill_stats_summary,
    .combine = page_or,
    .verify = verify_bits,
};
