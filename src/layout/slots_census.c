/* Reading every slot, to measure a segment and to look for damage. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "layout/slots.h"

void census_add(struct census *census, const struct table *table, const shared_word *page,
                uint64_t step)
{
    const struct slot_shape slots = table->slots;
    bool timed = table->layout->tags == DEADLINES;
    uint64_t now = timed ? tag_of_step(table, step) : 0;
    uint64_t print_mask = (UINT64_C(1) << slots.print_bits) - 1;
    uint64_t spare_bits = ~(slots.tops | slots.below_tops);
    struct census sum = *census;
    for (unsigned i = 0; i < PAGE_WORDS; i++) {
        uint64_t word = word_load(page + i);
        sum.impossible += (word & spare_bits) != 0;
        for (unsigned shift = 0; shift + slots.slot_bits <= 64; shift += slots.slot_bits) {
            bool has_print = word >> shift & print_mask;
            uint64_t tag = word >> shift >> slots.print_bits & slots.last_tag;
            sum.used += has_print | (tag != 0);
            sum.live += timed ? tag > now : has_print;
            sum.stuck += !timed & (tag == slots.last_tag);
            sum.impossible += !has_print & (tag > (timed ? 0 : TAG_FREED));
            sum.latest_tag = tag > sum.latest_tag ? tag : sum.latest_tag;
        }
    }
    *census = sum;
}

/* What is worst among a segment's pages, and where. */
struct worst {
    uint64_t amount;
    uint64_t page;
};

static void note(struct worst *worst, uint64_t amount, uint64_t page)
{
    if (amount > worst->amount)
        *worst = (struct worst){amount, page};
}

struct survey {
    struct census all;
    uint64_t run;        /* left buckets in a row that were never used; a key prefers those */
    uint64_t run_page;   /* where they began */
    struct worst unused; /* the longest such run */
    struct worst stuck;
    struct worst latest_tag;
    struct worst impossible;
};

static void survey_page(struct survey *survey, const struct table *table, const shared_word *words,
                        uint64_t page)
{
    struct census before = survey->all;
    census_add(&survey->all, table, words, 0);
    note(&survey->stuck, survey->all.stuck - before.stuck, page);
    note(&survey->latest_tag, survey->all.latest_tag, page);
    note(&survey->impossible, survey->all.impossible > 0, page);
    unsigned bucket_words = table->slots.bucket_words;
    for (unsigned left = 0; left < PAGE_WORDS; left += 2 * bucket_words) {
        uint64_t any = 0;
        uint64_t all = UINT64_MAX;
        for (unsigned i = 0; i < bucket_words; i++) {
            uint64_t word = word_load(words + left + i);
            any |= word;
            all &= word;
        }
        note(&survey->impossible, any == all && any & table->slots.prints, page); /* all alike */
        survey->run_page = survey->run ? survey->run_page : page;
        survey->run = any ? 0 : survey->run + 1;
        note(&survey->unused, survey->run, survey->run_page);
    }
}

/* Keys fall in all pages alike. Writers go on, so the header is read before and after. */
static const struct worst *find_damage(const struct segment_reader *reader, struct survey *survey)
{
    const struct table *table = reader->table;
    bool timed = table->layout->tags == DEADLINES;
    /* So many all miss a run with a chance of e^-40. With deadlines, one key may count twice. */
    double keys_for_a_run = timed ? 60 : 40;
    struct key_counts before = reader->counts(reader);
    for (uint64_t page = 0; page < table->geometry.pages; page++)
        survey_page(survey, table, reader->page(reader, page), page);
    struct key_counts after = reader->counts(reader);

    double uneven = fmax(before.uneven, after.uneven);
    double even = before.durable - uneven;
    double per_pair = fmin(even, (double)survey->all.used) / (double)table->slots.pairs;
    if (survey->impossible.amount)
        return &survey->impossible;
    if ((even > 0 && !survey->all.used) ||
        per_pair * (double)survey->unused.amount > keys_for_a_run)
        return &survey->unused;
    if (reader->unclean || uneven >= (double)BEING_COPIED) /* the header may be older */
        return NULL;
    if (timed)
        return survey->latest_tag.amount > after.latest_tag ? &survey->latest_tag : NULL;
    if (uneven > 0) /* pages of different ages have different shares of stuck keys */
        return NULL;
    double stuck = fmax((double)survey->all.stuck, after.stuck) / (double)table->geometry.pages;
    return (double)survey->stuck.amount > stuck + 8 * sqrt(stuck) + 16 ? &survey->stuck : NULL;
}

int verify_slots(const struct segment_reader *reader)
{
    struct survey survey = {0};
    const struct worst *damage = find_damage(reader, &survey);
    if (!damage)
        return 0;
    return fail(EVB_DAMAGED, "%s has a zeroed or overwritten page at byte %" PRIu64, reader->path,
                (damage->page + 1) * PAGE_BYTES);
}
