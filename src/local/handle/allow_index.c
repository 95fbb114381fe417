#include "local/handle/allow_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "layout/hash.h"

enum {
    KEYS_PER_PREFILTER_WORD = 4
};

struct allowed_slot {
    uint64_t hash;
    size_t at; /* in the key list */
};

static int compare_slots(const void *first, const void *second)
{
    const struct allowed_slot *a = first;
    const struct allowed_slot *b = second;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

int allow_index_build(struct allow_index *index, const struct hasher *hasher)
{
    size_t count = index->keys.count;
    if (count == 0)
        return 0;
    size_t words = 64;
    while (words * KEYS_PER_PREFILTER_WORD < count)
        words *= 2;
    index->prefilter_mask = words - 1;
    index->prefilter = calloc(words, sizeof *index->prefilter);
    index->slots = malloc(count * sizeof *index->slots);
    if (!index->prefilter || !index->slots)
        return fail_memory();
    for (size_t i = 0, at = 0; i < count; i++) {
        index->slots[i].at = at;
        evb_key key = keylist_next(&index->keys, &at);
        struct hash hash = hash_key(hasher, key.data, key.size);
        index->slots[i].hash = hash.cells;
        *prefilter_word(index, hash) |= prefilter_bits(hash);
    }
    qsort(index->slots, count, sizeof *index->slots, compare_slots);
    return 0;
}

void allow_index_free(struct allow_index *index)
{
    free(index->prefilter);
    free(index->slots);
    free(index->keys.bytes);
}

/* The bytes decide, as a key that only shares a listed key's hash must stay present. */
static bool same_key(const struct hasher *hasher, evb_key a, evb_key b)
{
    const unsigned char *first = a.data;
    const unsigned char *second = b.data;
    bool same = a.size == b.size;
    for (size_t i = 0; same && i < a.size; i++)
        same = first[i] == second[i] ||
               (hasher->fold_case && fold_ascii(first[i]) == fold_ascii(second[i]));
    return same;
}

bool allow_index_search(const struct allow_index *index, const struct hasher *hasher,
                        struct hash hash, evb_key key)
{
    size_t low = 0;
    for (size_t high = index->keys.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->slots[middle].hash < hash.cells)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < index->keys.count && index->slots[low].hash == hash.cells; low++) {
        size_t at = index->slots[low].at;
        if (same_key(hasher, keylist_next(&index->keys, &at), key))
            return true;
    }
    return false;
}
