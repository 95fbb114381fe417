/* The one-line layout, with its probe in plain C. */
#include "layout/one_line.h"

#include "layout/model.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))

/* A word with fewer than three cells repeats its first. */
static void prepare(struct table *table)
{
    for (unsigned lane = 0; lane < LANES; lane++)
        for (unsigned cell = 0; cell < MAX_WORD_CELLS; cell++)
            table->cell_shift[cell * LANES + place_in_vector(lane)] =
                FIRST_CELL_BIT + 6 * (2 - (cell < cells_in_lane(table, lane) ? cell : 0));
}

static inline uint32_t lane_bits(uint64_t choice, unsigned lane)
{
    static const uint32_t multipliers[LANES] = LANE_MULTIPLIERS;
    return (uint32_t)choice * multipliers[lane];
}

static inline unsigned word_of_lane(uint64_t choice, unsigned lane)
{
    return 2 * lane + (lane_bits(choice, lane) >> WORD_CHOICE_BIT);
}

static inline unsigned bit_of_cell(const struct table *table, uint64_t choice, unsigned lane,
                                   unsigned cell)
{
    return lane_bits(choice, lane) >> table->cell_shift[cell * LANES + place_in_vector(lane)] & 63;
}

INLINE void find_targets(const struct table *table, struct key_line at, struct targets *targets)
{
    targets->lacking = 0;
    UNROLLED
    for (unsigned lane = 0; lane < LANES; lane++) {
        targets->word[lane] = at.words + word_of_lane(at.choice, lane);
        targets->mask[lane] = 0;
        UNROLLED
        for (unsigned cell = 0; cell < MAX_WORD_CELLS; cell++)
            targets->mask[lane] |= UINT64_C(1) << bit_of_cell(table, at.choice, lane, cell);
        bool lacks = targets->mask[lane] & ~word_load(targets->word[lane]);
        targets->lacking |= (uint32_t)lacks << lane;
    }
}

INLINE bool has_cells(const struct table *table, unsigned lines, const struct key_line *at)
{
    (void)lines;
    struct targets targets;
    find_targets(table, *at, &targets);
    return !targets.lacking;
}

INLINE unsigned add_to_lines(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct targets targets;
    find_targets(table, *at, &targets);
    return set_bits(&targets, lines * LANES);
}

INLINE bool add_privately(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct targets targets;
    find_targets(table, *at, &targets);
    return set_bits_privately(&targets, lines * LANES);
}

#define PROBE plain
#define LINES 1
#include "layout/probe_template.h"

static const struct probe *choose(const struct geometry *geometry, enum simd simd)
{
    (void)geometry;
    return simd ? one_line_avx2_probe() : &plain;
}

static void locate(const struct table *table, struct hash hash, struct cells *cells)
{
    uint64_t line = high_product(hash.page, table->geometry.pages * PAGE_LINES);
    cells->page = line / PAGE_LINES;
    cells->count = 0;
    for (unsigned lane = 0; lane < LANES; lane++) {
        uint64_t word = line % PAGE_LINES * LINE_WORDS + word_of_lane(hash.cells, lane);
        for (unsigned cell = 0; cell < cells_in_lane(table, lane); cell++)
            cells->bit[cells->count++] =
                (uint16_t)(64 * word + bit_of_cell(table, hash.cells, lane, cell));
    }
}

const struct layout one_line_layout = {
    .id = LAYOUT_ONE_LINE,
    .version = 2,
    .cell_bits = 1,
    .lines_in_order = true,
    .lanes = LANES,
    .max_lines = 1,
    .plan = model_plan,
    .capacity = model_capacity,
    .valid = model_valid,
    .prepare = prepare,
    .probe = choose,
    .locate = locate,
    .predict = model_predict,
    .measure = fill_stats_add,
    .summarize = fill_stats_summary,
    .combine = page_or,
    .verify = verify_bits,
};
