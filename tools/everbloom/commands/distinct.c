#include "commands/distinct.h"

#define XXH_INLINE_ALL
#include <stdlib.h>
#include <xxhash.h>

#include "input/reader.h"

enum {
    MOST_KEPT = 1 << 22,
    SLACK = 200 /* one part in this many is seven standard deviations of a sample */
};

/* A set of hashes, which takes no more once it has enough. */
struct distinct {
    uint64_t wanted;
    uint64_t given;
    unsigned sample_bits; /* a hash is kept if this many of its bits are zero */
    size_t enough;
    size_t kept;
    size_t mask;
    bool ignores_case;
    char folded[MAX_JOINED_KEY];
    uint64_t slots[]; /* 0 where free */
};

struct distinct *distinct_open(uint64_t wanted, bool ignores_case)
{
    unsigned bits = 0;
    while (wanted >> bits > MOST_KEPT)
        bits++;
    size_t enough = (size_t)(wanted >> bits);
    enough -= bits ? enough / SLACK : 0;
    size_t slots = 2;
    while (slots < 2 * enough)
        slots *= 2;
    struct distinct *distinct = calloc(1, sizeof *distinct + slots * sizeof *distinct->slots);
    if (!distinct)
        return NULL;
    distinct->wanted = wanted;
    distinct->sample_bits = bits;
    distinct->enough = enough;
    distinct->mask = slots - 1;
    distinct->ignores_case = ignores_case;
    return distinct;
}

static uint64_t hash_of(struct distinct *distinct, evb_key key)
{
    if (!distinct->ignores_case)
        return XXH3_64bits(key.data, key.size);
    const char *text = key.data;
    for (size_t i = 0; i < key.size; i++)
        distinct->folded[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] | 0x20 : text[i]);
    return XXH3_64bits(distinct->folded, key.size);
}

void distinct_add(struct distinct *distinct, const evb_key *keys, size_t count)
{
    distinct->given += count;
    for (size_t i = 0; i < count && distinct->kept < distinct->enough; i++) {
        uint64_t hash = hash_of(distinct, keys[i]);
        if (hash & ~(UINT64_MAX >> distinct->sample_bits))
            continue;
        hash += !hash;
        size_t at = hash & distinct->mask;
        while (distinct->slots[at] && distinct->slots[at] != hash)
            at = (at + 1) & distinct->mask;
        distinct->kept += !distinct->slots[at];
        distinct->slots[at] = hash;
    }
}

bool distinct_are_enough(const struct distinct *distinct, uint64_t *count, const char **hedge)
{
    uint64_t sampled = (uint64_t)distinct->kept << distinct->sample_bits;
    /* The sample of a short list may be empty. */
    bool is_bound = distinct->sample_bits && distinct->given < distinct->wanted;
    *count = is_bound || distinct->given < sampled ? distinct->given : sampled;
    *hedge = is_bound ? "at most " : distinct->sample_bits ? "about " : "";
    return distinct->kept == distinct->enough && distinct->given >= distinct->wanted;
}

void distinct_close(struct distinct *distinct)
{
    free(distinct);
}
