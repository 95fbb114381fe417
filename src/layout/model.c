#include "layout/model.h"

#include <math.h>

/* Aim under the rate asked for, so that a measurement of it, with its noise, stays under too. */
static const double MARGIN = 0.92;

/* With this many keys in one line, every cell of it is set. */
enum {
    FULL_LINE = 4096
};

/* The chance that a line holds a key that it was never given, by the number it was given. */
struct line_rates {
    const struct table *table;
    unsigned known;
    double rate[FULL_LINE];
};

/* The chance that one key in a line leaves `cells` given cells of a word unset. */
static double chance_unset(const struct table *table, unsigned lane, double cells)
{
    double words = (double)LINE_WORDS / table->lanes;
    double missed = pow(1 - cells * table->cell_bits / 64, cells_in_lane(table, lane));
    return (words - 1 + missed) / words;
}

/* How many sets of `size` different cells a key has in a word, on average, as some coincide. */
static double subsets(const struct table *table, unsigned lane, unsigned size)
{
    double same = table->cell_bits / 64.0;
    double count[MAX_WORD_CELLS + 1] = {1};
    /* A further cell extends each smaller set, unless it is one that the key already has. */
    for (unsigned cell = 0; cell < cells_in_lane(table, lane); cell++)
        for (unsigned n = MAX_WORD_CELLS; n > 0; n--)
            count[n] = count[n] * (1 - n * same) + count[n - 1] * (1 - (n - 1) * same);
    return count[size];
}

static void line_rates_init(struct line_rates *rates, const struct table *table)
{
    rates->table = table;
    rates->known = 0;
}

/* A word has all of a key's cells by inclusion and exclusion over the sets that it lacks. */
static void line_rates_extend(struct line_rates *rates, unsigned known)
{
    for (unsigned keys = rates->known; keys < known; keys++)
        rates->rate[keys] = keys > 0;
    for (unsigned lane = 0; lane < rates->table->lanes && rates->known < known; lane++) {
        double step[MAX_WORD_CELLS + 1];
        double term[MAX_WORD_CELLS + 1];
        for (unsigned size = 0; size <= MAX_WORD_CELLS; size++) {
            step[size] = chance_unset(rates->table, lane, size);
            term[size] = (size % 2 ? -1 : 1) * subsets(rates->table, lane, size) *
                         pow(step[size], rates->known);
        }
        for (unsigned keys = rates->known; keys < known; keys++) {
            double holds = 0;
            for (unsigned size = 0; size <= MAX_WORD_CELLS; size++) {
                holds += term[size];
                term[size] *= step[size];
            }
            rates->rate[keys] *= holds;
        }
    }
    if (rates->known < known)
        rates->known = known;
}

/* The range outside which a Poisson or binomial load no longer matters, even at 1e-15. */
static double lowest_load(double mean)
{
    return fmax(0, floor(mean - 6 * sqrt(mean) - 1));
}

static double highest_load(double mean)
{
    return ceil(mean + 10 * sqrt(mean) + 24);
}

/* The mean rate of a line, in a part of `size` lines of a page that holds `keys`. */
static double part_rate(struct line_rates *rates, double keys, unsigned size)
{
    unsigned low = (unsigned)lowest_load(keys / size);
    unsigned high = (unsigned)fmin(keys, highest_load(keys / size));
    if (high >= FULL_LINE)
        return 1;
    line_rates_extend(rates, high + 1);
    double weight = 1;
    double weights = 0;
    double sum = 0;
    for (unsigned load = low; load <= high; load++) {
        weights += weight;
        sum += weight * rates->rate[load];
        weight *= (keys - load) / ((load + 1.0) * (size - 1));
    }
    return sum / weights;
}

static double page_rate(struct line_rates *rates, double keys)
{
    /* Parts come in two sizes at most. */
    unsigned lines = rates->table->geometry.lines;
    unsigned larger = PAGE_LINES % lines;
    double rate = pow(part_rate(rates, keys, PAGE_LINES / lines), lines - larger);
    return larger ? rate * pow(part_rate(rates, keys, PAGE_LINES / lines + 1), larger) : rate;
}

static double rate_at_load(struct line_rates *rates, double mean)
{
    if (mean <= 0)
        return 0;
    if (mean > (double)FULL_LINE * PAGE_LINES)
        return 1;
    /* A bell curve is summed almost exactly by samples one deviation apart. */
    unsigned stride = (unsigned)fmax(1, sqrt(mean));
    unsigned high = (unsigned)highest_load(mean);
    double weights = 0;
    double sum = 0;
    for (unsigned keys = (unsigned)lowest_load(mean); keys <= high; keys += stride) {
        int sign = 0;
        double weight = exp(keys * log(mean) - mean - lgamma_r(keys + 1.0, &sign));
        weights += weight;
        sum += weight * page_rate(rates, keys);
    }
    return sum / weights;
}

struct contents model_predict(const struct table *table, double keys)
{
    struct line_rates rates;
    line_rates_init(&rates, table);
    return (struct contents){keys, model_fill(table, keys),
                             rate_at_load(&rates, keys / (double)table->geometry.pages)};
}

double model_cell_chance(const struct table *table, unsigned lane)
{
    double lines = (double)table->geometry.pages * PAGE_LINES / table->geometry.lines;
    return (1 - chance_unset(table, lane, 1)) / lines;
}

double model_fill(const struct table *table, double keys)
{
    double fill = 0;
    for (unsigned lane = 0; lane < table->lanes; lane++)
        fill -= expm1(-keys * model_cell_chance(table, lane)) / table->lanes;
    return fill;
}

/* The most keys a page may hold on average, to one part in 100,000. */
static double greatest_load(const struct table *table, double error_rate)
{
    struct line_rates rates;
    line_rates_init(&rates, table);
    double low = 1e-9;
    double high = (double)FULL_LINE * PAGE_LINES;
    while (high > low * 1.00001) {
        double middle = sqrt(low * high);
        if (rate_at_load(&rates, middle) <= MARGIN * error_rate)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* A small filter's own rate strays from the mean; room for this many keys covers that. */
static double with_headroom(double keys)
{
    return keys + 3 * sqrt(keys);
}

struct geometry model_plan(const struct layout *layout, double keys, double error_rate,
                           double most_pages)
{
    struct geometry best = {0};
    double best_pages = INFINITY;
    for (unsigned lines = 1; lines <= layout->max_lines; lines++) {
        for (unsigned cells = layout->lanes; cells <= MAX_WORD_CELLS * layout->lanes; cells++) {
            struct table table = {.geometry = {0, (uint16_t)lines, (uint16_t)cells, layout->id},
                                  .cell_bits = layout->cell_bits,
                                  .lanes = layout->lanes};
            double pages = ceil(with_headroom(keys) / greatest_load(&table, error_rate));
            if (pages < best_pages) {
                best = table.geometry;
                best_pages = pages;
            }
        }
        bool small_enough = best_pages + 1 <= most_pages; /* 1: the header */
        if (small_enough || best_pages == 1 || lines >= best.lines + 2U)
            break;
    }
    best.pages = (uint64_t)best_pages;
    return best;
}

uint64_t model_capacity(const struct table *table, double error_rate)
{
    double room = (double)table->geometry.pages * greatest_load(table, error_rate);
    double root = sqrt(room + 2.25) - 1.5; /* with_headroom(), inverted */
    return (uint64_t)(root * root);
}

bool model_valid(const struct layout *layout, const struct geometry *geometry)
{
    return geometry->lines >= 1 && geometry->lines <= layout->max_lines &&
           geometry->line_cells >= layout->lanes &&
           geometry->line_cells <= MAX_WORD_CELLS * layout->lanes;
}
