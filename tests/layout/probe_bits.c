/*
 * Writes out the bits and the answers of the probe code alone, for every layout. It needs no
 * library, so it can be cross-built, and its output must be the same on every processor.
 */
#include <stdio.h>
#include <string.h>

#include "layout/slots.h"
#include "layout/static.h"

enum {
    PAGES = 3,
    KEYS = 2048,
    LONGEST_KEY = 600
};

static unsigned char noise[KEYS + LONGEST_KEY];
static evb_key keys[KEYS];

static void write_layout(struct geometry geometry, struct hasher hasher)
{
    static _Alignas(PAGE_BYTES) uint64_t words[PAGES * PAGE_WORDS];
    static struct hash hashes[KEYS];
    bool answers[3][KEYS] = {0};
    static struct thread thread;
    struct table table;
    memset(words, 0, sizeof words);
    table_init(&table, &geometry, words);
    const struct probe *probe = choose_probe(&geometry, false);

    table_set_hasher(&table, hasher);
    struct key_batch all = {keys, hashes, .count = KEYS};
    probe->add(&table, &(struct key_batch){keys, hashes, .count = KEYS / 4}, (void *)answers[0]);
    batch_hash(&table, &all);
    for (size_t i = KEYS / 4; i < KEYS / 2; i++)
        answers[0][i] = probe->add_one(&table, &(struct query){keys[i], hashes[i], 0});
    probe->check(&table, &all, answers[1]);
    for (size_t i = 0; i < KEYS; i++)
        probe->check_key(&table, keys[i].data, keys[i].size, &answers[2][i], &thread);
    (void)fwrite(words, sizeof words, 1, stdout);
    (void)fwrite(answers, sizeof answers, 1, stdout);
}

/* Rounds of adds, removes and checks on two segments, until keys stick, expire and find no room. */
static void write_slots(const struct layout *layout, struct hasher hasher)
{
    enum {
        BATCH = 200,
        ROUNDS = 120
    };
    static _Alignas(PAGE_BYTES) uint64_t words[2][PAGE_WORDS];
    static shared_word revision;
    struct table tables[2];
    memset(words, 0, sizeof words);
    for (unsigned i = 0; i < 2; i++) {
        struct geometry geometry = slots_geometry(layout, 1, i);
        table_init(&tables[i], &geometry, words[i]);
        table_set_hasher(&tables[i], hasher);
        slots_set_clock(&tables[i], TTL_STEPS, 0); /* a step is a millisecond */
    }
    const struct probe *probe = choose_probe(&tables[0].geometry, false);
    bool timed = layout->tags == DEADLINES;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t step = timed ? 2 * round : 0;
        struct slot_call call = {.count = round < ROUNDS / 2 ? 1 : 2,
                                 .changes_repeats = round % 5,
                                 .revision_at = &revision,
                                 .deadline = timed ? step + LIFE_STEPS : 0,
                                 .kept = timed ? marker_after(tables, step - step % 4) : 0};
        for (unsigned i = 0; i < 2; i++)
            call.segments[i] =
                (struct slot_segment){&tables[i], .live = timed ? marker_after(tables, step) : 0};
        struct hash hashes[BATCH];
        struct key_batch batch = {keys + round * 173 % (KEYS - BATCH), hashes, BATCH,
                                  .now_ms = step};
        bool answers[3][BATCH] = {0};
        unsigned counts[BATCH] = {0};
        probe->check(tables, &batch, answers[0]);
        if (round % 4 == 3)
            probe->rules->remove(&call, &batch, answers[1]);
        else
            probe->rules->add(&call, &batch, answers[1]);
        for (size_t i = 0; i < BATCH; i++) {
            answers[2][i] =
                probe->check_one(&tables[1], &(struct query){batch.keys[i], hashes[i], step});
            counts[i] = timed ? 0 : probe->rules->count(&call, hashes[i]);
        }
        (void)fwrite(answers, sizeof answers, 1, stdout);
        (void)fwrite(counts, sizeof counts, 1, stdout);
        (void)fwrite(words, sizeof words, 1, stdout);
    }
}

/* A static line, offered more keys than it can hold, in order of rank. */
static void write_solved_line(unsigned planes)
{
    uint64_t packed[80];
    unsigned char line[LINE_BYTES];
    for (uint64_t i = 0; i < 80; i++)
        packed[i] = for_next_level(i + planes) << 16 | i * 800;
    size_t held = solve_line(planes, packed, 1, 80, line);
    (void)fwrite(&held, sizeof held, 1, stdout);
    (void)fwrite(line, sizeof line, 1, stdout);
}

int main(void)
{
    for (uint64_t i = 0; i < sizeof noise; i++)
        noise[i] = (unsigned char)(i * i * UINT64_C(0x9e3779b97f4a7c15) >> 56);
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = (evb_key){noise + i, i % LONGEST_KEY};
    const struct layout *layouts[] = {&bits_layout, &one_line_layout, &counters_layout, NULL};
    for (const struct layout **at = layouts, *layout = *at; layout; layout = *++at)
        for (unsigned lines = 1; lines <= layout->max_lines; lines++)
            for (unsigned cells = layout->lanes; cells <= MAX_WORD_CELLS * layout->lanes; cells++)
                for (unsigned variant = 0; variant < 8; variant++)
                    write_layout((struct geometry){PAGES, lines, cells, layout->id},
                                 (struct hasher){.seed = variant & 1 ? UINT64_MAX / 3 : 0,
                                                 .wide = variant & 2,
                                                 .fold_case = variant & 4});
    for (unsigned variant = 0; variant < 4; variant++)
        for (const struct layout *const *at = variant & 1 ? TIMED_LAYOUTS : COUNTED_LAYOUTS; *at;
             at++)
            write_slots(*at, (struct hasher){.wide = variant & 2});
    for (unsigned planes = LEAST_PLANES; planes <= MAX_PLANES; planes += planes == 7 ? 2 : 1)
        write_solved_line(planes);
    return fflush(stdout) != 0 || ferror(stdout);
}
