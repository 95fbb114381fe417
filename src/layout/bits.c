/* The default layout: a key sets bits in two words each of a few cache lines of one page. */
#include "layout/model.h"
#include "layout/verify_pages.h"

static const struct probe *choose(bool simd)
{
    return simd && avx2_probe() ? avx2_probe() : &plain_probe;
}

const struct layout bits_layout = {
    .id = LAYOUT_BITS,
    .version = 1,
    .cell_bits = 1,
    .plan = model_plan,
    .capacity = model_capacity,
    .valid = cells_valid,
    .probe = choose,
    .locate = locate_cells,
    .predict = model_predict,
    .measure = fill_stats_add,
    .summarize = fill_stats_summary,
    .combine = page_or,
    .verify = verify_bits,
};
