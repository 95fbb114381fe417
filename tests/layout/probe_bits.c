/*
 * Writes out the bits and the answers of the probe code alone, for every layout. It needs no
 * library, so it can be cross-built, and its output must be the same on every processor.
 */
#include <stdio.h>
#include <string.h>

#include "layout/layout.h"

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
    struct table table;
    memset(words, 0, sizeof words);
    table_init(&table, &geometry, words);
    const struct probe *probe = choose_probe(&geometry, false);

    probe->hash_keys(&hasher, keys, KEYS, hashes);
    probe->add(&table, hashes, KEYS / 4, answers[0]);
    for (size_t i = KEYS / 4; i < KEYS / 2; i++)
        answers[0][i] = probe->add_key(&table, &hasher, keys[i].data, keys[i].size);
    probe->check(&table, hashes, KEYS, answers[1]);
    for (size_t i = 0; i < KEYS; i++)
        answers[2][i] = probe->check_key(&table, &hasher, keys[i].data, keys[i].size).present;
    (void)fwrite(words, sizeof words, 1, stdout);
    (void)fwrite(answers, sizeof answers, 1, stdout);
}

int main(void)
{
    for (uint64_t i = 0; i < sizeof noise; i++)
        noise[i] = (unsigned char)(i * i * UINT64_C(0x9e3779b97f4a7c15) >> 56);
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = (evb_key){noise + i, i % LONGEST_KEY};
    for (unsigned lines = 1; lines <= MAX_LINES; lines++)
        for (unsigned cells = MIN_LINE_CELLS; cells <= MAX_LINE_CELLS; cells++)
            for (unsigned variant = 0; variant < 16; variant++)
                write_layout(
                    (struct geometry){.pages = PAGES,
                                      .lines = lines,
                                      .line_cells = cells,
                                      .layout = variant & 1 ? LAYOUT_COUNTERS : LAYOUT_BITS},
                    (struct hasher){.seed = variant & 2 ? UINT64_MAX / 3 : 0,
                                    .wide = variant & 4,
                                    .fold_case = variant & 8});
    return fflush(stdout) != 0 || ferror(stdout);
}
