#include "local/admin/verify_pages.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "layout/model.h"

enum {
    SAMPLES = 1001,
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

static uint32_t survey_page(const struct geometry *geometry, const shared_word *words)
{
    struct fill_stats stats = {0};
    fill_stats_add(&stats, geometry, words, 1);
    uint32_t result = 0;
    for (unsigned half = 0; half < LINE_HALVES; half++)
        result += (uint32_t)stats.cells_set[half];
    uint64_t in_page = 0;
    for (unsigned sector = 0; sector < SECTORS; sector++) {
        uint64_t in_sector = 0;
        for (unsigned i = 0; i < SECTOR_WORDS; i++)
            in_sector |= word_load(words++);
        result |= in_sector ? 0 : BLANK_SECTOR;
        in_page |= in_sector;
    }
    return geometry->cell_bits == 1 && in_page != UINT64_MAX ? result | BLANK_COLUMN : result;
}

static int compare_doubles(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The keys in the median page of a sample. */
static double typical_keys(const struct segment *segment)
{
    double keys[SAMPLES];
    uint64_t pages = segment_pages(segment);
    uint64_t count = pages < SAMPLES ? pages : SAMPLES;
    for (uint64_t i = 0; i < count; i++) {
        struct fill_stats stats = {0};
        fill_stats_add(&stats, &segment->table.geometry, segment_page(segment, i * pages / count),
                       1);
        keys[i] = fill_stats_keys(&stats, &segment->table.geometry);
    }
    qsort(keys, count, sizeof *keys, compare_doubles);
    return keys[count / 2];
}

/* Bernstein's bound on how far a count with this variance strays. */
static double stray(double variance)
{
    return sqrt(2 * SURPRISE * fmax(variance, 0));
}

/* The cells that this many keys set in one page, give or take `sign` times the noise. */
static double cells_for(const struct geometry *geometry, double keys, double sign)
{
    struct geometry page = *geometry;
    page.pages = 1;
    double cells = (double)cells_in_all(&page);
    double set = model_fill(&page, fmax(keys, 0)) * cells;
    /* Keys crowd into lines, which moves a line's cells together. */
    return set + sign * (stray(2 * geometry->line_cells * fmin(set, cells - set)) + SURPRISE);
}

struct bounds {
    double least_keys; /* the mean of a page */
    double least_cells;
    double most_cells;
};

static struct bounds page_bounds(const struct segment *segment, double least, double most)
{
    const struct geometry *geometry = &segment->table.geometry;
    /* With few pages the median is hardly better than any one of them. */
    double doubt = 1 + 2 / sqrt((double)segment_pages(segment));
    return (struct bounds){
        least - (doubt - 1) * stray(least),
        cells_for(geometry, least - doubt * stray(least), -1),
        cells_for(geometry, most + doubt * (stray(most) + SURPRISE), 1),
    };
}

static bool impossible(const struct geometry *geometry, const struct bounds *bounds, uint32_t page)
{
    double cells = page & CELLS;
    double per_sector = bounds->least_keys * geometry->lines / SECTORS;
    return cells < bounds->least_cells || cells > bounds->most_cells ||
           (cells == 0 && bounds->least_keys > SURPRISE) ||
           (page & BLANK_SECTOR && per_sector > SURPRISE) ||
           (page & BLANK_COLUMN && cells > 64 * (SURPRISE + log(64)));
}

struct page_check {
    const struct view *view;
    const struct segment *segment;
    bool unclean;      /* so each page may be of any age since the last sync */
    uint32_t *surveys; /* one for each page */
    uint64_t suspects;
    uint64_t first_suspect;
    double cells;       /* that are set in the pages last surveyed */
    double surely_held; /* different keys */
};

/* Writers go on meanwhile, so the lower bound is from before the pages are read, the upper after.
 */
static struct bounds survey_suspects(struct page_check *check)
{
    const struct segment *segment = check->segment;
    const struct geometry *geometry = &segment->table.geometry;
    const struct header *header = segment->header;
    double pages = (double)geometry->pages;

    double counted =
        (double)(check->unclean ? word_load(&header->synced_count) : header_count(header));
    double before = check->unclean ? 0 : typical_keys(segment);
    /* Read between the samples and the pages, when a load has either ended or still shows. */
    double uneven = (double)word_load(&header->uneven);
    check->cells = 0;
    for (uint64_t page = 0; page < geometry->pages; page++) {
        if (check->surveys[page] != CLEARED) {
            check->surveys[page] = survey_page(geometry, segment_scan(segment, page));
            check->cells += check->surveys[page] & CELLS;
        }
    }
    uneven = fmax(uneven, (double)word_load(&header->uneven));
    double after = typical_keys(segment);

    bool counting = view_is(check->view, EVB_COUNTING);
    /* A counting filter counts repeats too, and a merged count is an estimate. */
    check->surely_held = counting ? 0 : 0.95 * fmax(counted - uneven, 0);
    double least = fmax(fmin(before, after) - uneven / pages, check->surely_held / pages);
    double most = check->unclean ? HUGE_VAL : fmax(before, after) + uneven / pages;
    struct bounds bounds = page_bounds(segment, least, fmin(most, 1e9));

    /* The median says nothing if most pages are bad, but the count still does. */
    if ((double)view_load_of(check->view, segment) + uneven <= (double)segment->fixed.shape.room &&
        check->view->entry.params.error_rate < 0.2)
        bounds.most_cells = fmin(bounds.most_cells, (double)cells_in_all(geometry) / pages - 1);
    if (counting && !check->unclean && check->suspects == geometry->pages && check->cells == 0 &&
        fmin(counted, (double)header_count(header)) - uneven > UNCOUNTED_REMOVES)
        bounds.least_cells = 1;
    return bounds;
}

static void clear_possible_pages(struct page_check *check)
{
    const struct geometry *geometry = &check->segment->table.geometry;
    struct bounds bounds = survey_suspects(check);
    check->suspects = 0;
    for (uint64_t page = 0; page < geometry->pages; page++) {
        if (check->surveys[page] == CLEARED || !impossible(geometry, &bounds, check->surveys[page]))
            check->surveys[page] = CLEARED;
        else if (!check->suspects++)
            check->first_suspect = page;
    }
}

int verify_pages(const struct view *view, const struct segment *segment, const char *path,
                 bool unclean)
{
    const struct geometry *geometry = &segment->table.geometry;
    struct page_check check = {.view = view,
                               .segment = segment,
                               .unclean = unclean,
                               .surveys = calloc(geometry->pages, sizeof(uint32_t)),
                               .suspects = geometry->pages};
    if (!check.surveys)
        return fail_memory();
    /* Counters may fall and rise again between the samples, so they get a second look, and more. */
    unsigned rounds = view_is(view, EVB_COUNTING) ? COUNTING_ROUNDS : 1;
    while (check.suspects && rounds--)
        clear_possible_pages(&check);
    free(check.surveys);
    if (check.suspects)
        return fail(EVB_DAMAGED,
                    "%s has %" PRIu64 " zeroed or overwritten page%s, the first at byte %" PRIu64,
                    path, check.suspects, check.suspects == 1 ? "" : "s",
                    (check.first_suspect + 1) * PAGE_BYTES);
    double expected = model_fill(geometry, check.surely_held) * (double)cells_in_all(geometry);
    if (check.cells < expected - stray(expected * geometry->line_cells) ||
        (check.surely_held > 0 && check.cells == 0))
        return fail(EVB_DAMAGED, "%s has too few bits set for the keys that it was given", path);
    return 0;
}
