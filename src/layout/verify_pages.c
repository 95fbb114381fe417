/*
 * Finding pages whose fill is impossible. Keys fall on pages at random, so every page is within
 * a known distance of the typical one, and the count says how full that must be at least.
 *
 * That fails after a segment with a high error rate, which lets keys pass only where it has bits
 * left. So what looks impossible is judged again, by how the earlier segments steered the keys.
 */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "layout/model.h"

enum {
    SAMPLES = 1001,
    TRIAL_KEYS = 4096,
    SECTOR_WORDS = 64,
    SECTORS = PAGE_WORDS / SECTOR_WORDS,
    COUNTING_ROUNDS = 8,
    UNCOUNTED_REMOVES = 4096 /* that killed processes may have made */
};

/* Odds of e^-40 against each bound keep a false alarm unlikely even among 10^10 pages. */
static const double SURPRISE = 40;

/* The survey of a page. */
enum {
    CELLS = 0xffff,         /* how many are set: 2^15 at most */
    BLANK_SECTOR = 0x10000, /* 512 bytes are all zeros */
    BLANK_COLUMN = 0x20000, /* some bit is set in no word, as in text and most other data */
    CLEARED = 0x40000       /* instead of all that: the page was found possible */
};

static uint32_t survey_page(const struct table *table, const shared_word *words)
{
    struct fill_stats stats = {0};
    fill_stats_add(&stats, table, words, 1);
    uint32_t result = 0;
    for (unsigned lane = 0; lane < table->lanes; lane++)
        result += (uint32_t)stats.cells_set[lane];
    uint64_t in_page = 0;
    for (unsigned sector = 0; sector < SECTORS; sector++) {
        uint64_t in_sector = 0;
        for (unsigned i = 0; i < SECTOR_WORDS; i++)
            in_sector |= word_load(words++);
        result |= in_sector ? 0 : BLANK_SECTOR;
        in_page |= in_sector;
    }
    return in_page != UINT64_MAX ? result | BLANK_COLUMN : result;
}

static int compare_doubles(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The keys in the median page of a sample. */
static double typical_keys(const struct table *table)
{
    double keys[SAMPLES];
    uint64_t pages = table->geometry.pages;
    uint64_t count = pages < SAMPLES ? pages : SAMPLES;
    for (uint64_t i = 0; i < count; i++) {
        struct fill_stats stats = {0};
        fill_stats_add(&stats, table, table->words + i * pages / count * PAGE_WORDS, 1);
        keys[i] = fill_stats_summary(&stats, table).keys;
    }
    qsort(keys, count, sizeof *keys, compare_doubles);
    return keys[count / 2];
}

static double cells_in_page(const struct table *table)
{
    return PAGE_BYTES * 8.0 / table->cell_bits;
}

/* Bernstein's bound on how far a count with this variance strays. */
static double stray(double variance)
{
    return sqrt(2 * SURPRISE * fmax(variance, 0));
}

static double share_of(double part, double whole)
{
    return part > 0 ? part / fmax(whole, 1e-9) : 0;
}

/* The share of cells that keys set if they can reach only the share that is `open`. */
static double crowded_fill(const struct table *table, double keys, double open)
{
    return open * model_fill(table, share_of(keys, open));
}

/* The cells that this many keys set in one page, give or take `sign` times the noise. */
static double cells_for(const struct table *table, double keys, double open, double sign)
{
    struct table page = *table;
    page.geometry.pages = 1;
    double cells = cells_in_page(table);
    double set = crowded_fill(&page, keys, open) * cells;
    /* Keys crowd into lines, which moves a line's cells together. */
    return set + sign * (stray(2 * table->geometry.line_cells * fmin(set, cells - set)) + SURPRISE);
}

/* The keys that a page has on average, were they to fall at random. */
struct expectation {
    double least;
    double most;
    bool may_be_full;
    bool may_be_empty;
};

/* What the earlier segments let through, to one page and to all. */
struct steering {
    double here; /* at least */
    struct passing overall;
};

static const struct steering UNSTEERED = {1, {1, 1}};

struct bounds {
    double least_keys;        /* the mean of a page */
    double least_sector_keys; /* and of its emptiest sector */
    double least_cells;
    double most_cells;
};

static struct bounds page_bounds(const struct table *table, struct expectation keys,
                                 struct steering steering)
{
    double open = steering.here;
    double least = keys.least * fmin(share_of(open, steering.overall.most), 1);
    double most = fmin(keys.most * share_of(1, steering.overall.least), 1e9);
    /* With few pages the median is hardly better than any one of them. */
    double doubt = 1 + 2 / sqrt((double)table->geometry.pages);
    struct bounds bounds = {.least_keys = least - (doubt - 1) * stray(least)};
    /* At worst, all that is closed lies in one sector, and the keys crowd into the open cells. */
    bounds.least_sector_keys =
        fmax(bounds.least_keys, 0) * table->geometry.lines * (open - 1 + 1.0 / SECTORS);
    bounds.least_cells = cells_for(table, least - doubt * stray(least), open, -1);
    bounds.most_cells = cells_for(table, most + doubt * (stray(most) + SURPRISE), 1, 1);
    if (!keys.may_be_full && steering.overall.least > 0.5)
        bounds.most_cells = fmin(bounds.most_cells, cells_in_page(table) - 1);
    if (!keys.may_be_empty)
        bounds.least_cells = 1;
    return bounds;
}

static bool impossible(const struct bounds *bounds, uint32_t page)
{
    double cells = page & CELLS;
    return cells < bounds->least_cells || cells > bounds->most_cells ||
           (cells == 0 && bounds->least_keys > SURPRISE) ||
           (page & BLANK_SECTOR && bounds->least_sector_keys > SURPRISE) ||
           (page & BLANK_COLUMN && cells > 64 * (SURPRISE + log(64)));
}

struct page_check {
    const struct segment_reader *reader;
    bool counters;
    uint32_t *surveys; /* one for each page */
    uint64_t suspects;
    uint64_t first_suspect;
    double cells;       /* that are set in the pages last surveyed */
    double surely_held; /* different keys */
    bool knows_passing;
    struct passing passing; /* for all pages */
};

static struct passing overall_passing(struct page_check *check)
{
    const struct segment_reader *reader = check->reader;
    if (!check->knows_passing)
        check->passing = reader->passing(reader, 0, reader->table->geometry.pages);
    check->knows_passing = true;
    return check->passing;
}

/* Writers go on, so the lower bound is from before the pages are read, and the upper from after. */
static struct expectation survey_suspects(struct page_check *check)
{
    const struct segment_reader *reader = check->reader;
    const struct table *table = reader->table;
    double pages = (double)table->geometry.pages;

    double counted = reader->counts(reader).durable;
    double before = reader->unclean ? 0 : typical_keys(table);
    /* Read between the samples and the pages, when a load has either ended or still shows. */
    double uneven = reader->counts(reader).uneven;
    uint32_t ignored = check->counters ? BLANK_COLUMN : 0; /* counters leave their top bits 0 */
    check->cells = 0;
    for (uint64_t page = 0; page < table->geometry.pages; page++) {
        if (check->surveys[page] != CLEARED) {
            check->surveys[page] = survey_page(table, reader->page(reader, page)) & ~ignored;
            check->cells += check->surveys[page] & CELLS;
        }
    }
    uneven = fmax(uneven, reader->counts(reader).uneven);
    double after = typical_keys(table);
    struct key_counts now = reader->counts(reader);

    /* Counters count repeats too, and a merged count is an estimate. */
    check->surely_held = check->counters ? 0 : 0.95 * fmax(counted - uneven, 0);
    double least = fmax(fmin(before, after) - uneven / pages, check->surely_held / pages);
    double most = reader->unclean ? HUGE_VAL : fmax(before, after) + uneven / pages;

    /* The median says nothing if most pages are bad, but the count still does. */
    bool lost_counters = check->counters && !reader->unclean &&
                         check->suspects == table->geometry.pages && check->cells == 0 &&
                         fmin(counted, now.durable) - uneven > UNCOUNTED_REMOVES;
    return (struct expectation){least, most, now.spare_room < uneven, !lost_counters};
}

/*
 * Whether this many keys leave no sector of a page blank, found by trying some. Were a sector
 * blank, all that reach it would be trial keys, and none real ones.
 */
static bool keys_reach_every_sector(const struct segment_reader *reader, uint64_t page, double keys)
{
    const struct table *table = reader->table;
    double enough = SURPRISE / log1p(keys / TRIAL_KEYS);
    if (keys <= 0 || enough > TRIAL_KEYS)
        return false;
    uint64_t range = UINT64_MAX / table->geometry.pages;
    unsigned reached[SECTORS] = {0};
    for (unsigned i = 0; i < TRIAL_KEYS; i++) {
        uint64_t place = page * range + remix(page, i) % range;
        struct hash hash = {place, table->hasher.wide ? remix(place, i) : place};
        if (!reader->passes(reader, hash))
            continue;
        struct cells cells;
        table->layout->locate(table, hash, &cells);
        unsigned sectors = 0;
        for (unsigned cell = 0; cell < cells.count; cell++)
            sectors |= 1U << cells.bit[cell] / (64 * SECTOR_WORDS);
        for (unsigned sector = 0; sector < SECTORS; sector++)
            reached[sector] += sectors >> sector & 1;
    }
    bool all = true;
    for (unsigned sector = 0; sector < SECTORS; sector++)
        all &= reached[sector] > enough;
    return all;
}

static bool explained(struct page_check *check, struct expectation keys, uint64_t page)
{
    const struct segment_reader *reader = check->reader;
    struct steering steering = {reader->passing(reader, page, 1).least, overall_passing(check)};
    /* The median page may have been given more than its share, or less. */
    double pages = (double)reader->table->geometry.pages;
    keys.least = fmax(keys.least * steering.overall.least, check->surely_held / pages);
    if (steering.overall.least < 0.5)
        keys.most = fmax(keys.most, reader->counts(reader).durable / pages);
    keys.most = steering.overall.least > 0 ? keys.most / steering.overall.least : HUGE_VAL;
    struct bounds bounds = page_bounds(reader->table, keys, steering);
    return !impossible(&bounds, check->surveys[page]) &&
           !(check->surveys[page] & BLANK_SECTOR && steering.here < 1 &&
             keys_reach_every_sector(reader, page, bounds.least_keys));
}

static void clear_possible_pages(struct page_check *check)
{
    const struct table *table = check->reader->table;
    struct expectation keys = survey_suspects(check);
    struct bounds bounds = page_bounds(table, keys, UNSTEERED);
    check->suspects = 0;
    for (uint64_t page = 0; page < table->geometry.pages; page++) {
        if (check->surveys[page] == CLEARED || !impossible(&bounds, check->surveys[page]) ||
            explained(check, keys, page))
            check->surveys[page] = CLEARED;
        else if (!check->suspects++)
            check->first_suspect = page;
    }
}

static bool too_few_cells(const struct page_check *check, double open)
{
    const struct table *table = check->reader->table;
    double expected = crowded_fill(table, check->surely_held, open) * cells_in_page(table) *
                      (double)table->geometry.pages;
    return check->cells < expected - stray(expected * table->geometry.line_cells) ||
           (check->surely_held > 0 && check->cells == 0);
}

static int verify_pages(const struct segment_reader *reader, bool counters)
{
    const struct table *table = reader->table;
    uint64_t pages = table->geometry.pages;
    struct page_check check = {reader, counters, calloc(pages, sizeof(uint32_t)),
                               .suspects = pages};
    if (!check.surveys)
        return fail_memory();
    /* Counters may fall and rise again between the samples, so they get a second look, and more. */
    unsigned rounds = counters ? COUNTING_ROUNDS : 1;
    while (check.suspects && rounds--)
        clear_possible_pages(&check);
    free(check.surveys);
    if (check.suspects)
        return fail(EVB_DAMAGED,
                    "%s has %" PRIu64 " zeroed or overwritten page%s, the first at byte %" PRIu64,
                    reader->path, check.suspects, check.suspects == 1 ? "" : "s",
                    (check.first_suspect + 1) * PAGE_BYTES);
    if (too_few_cells(&check, 1) && too_few_cells(&check, overall_passing(&check).least))
        return fail(
            EVB_DAMAGED,
            "%s has too few bits set for the keys that it was given, so some of them may be lost",
            reader->path);
    return 0;
}

int verify_bits(const struct segment_reader *reader)
{
    return verify_pages(reader, false);
}

int verify_counters(const struct segment_reader *reader)
{
    return verify_pages(reader, true);
}
