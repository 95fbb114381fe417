/* A layout over memory, and the operations on it that keys need. No I/O. */
#ifndef EVB_PROBE_H
#define EVB_PROBE_H

#include <stddef.h>

#include "base/atomics.h"
#include "base/thread.h"
#include "everbloom.h"
#include "layout/geometry.h"

/* For a layout of slots. The first five have the same bits in each slot of a word. */
struct slot_shape {
    uint64_t each; /* its lowest */
    uint64_t tops;
    uint64_t below_tops;
    uint64_t prints;
    uint64_t tags; /* moved down one, to leave the top for a carry */
    uint64_t print_count;
    uint64_t pairs; /* of a left and a right bucket */
    uint64_t salt;
    uint64_t ttl_ms;
    uint64_t first_step; /* which deadlines count from */
    uint32_t last_tag;
    uint8_t slot_bits;
    uint8_t print_bits;
    uint8_t bucket_words;
};

/* A geometry laid over memory, with what the hot loops would otherwise derive. */
struct table {
    shared_word *words;
    struct geometry geometry;
    uint64_t home_lines; /* the first ones, among which the hash picks where to start */
    void *extra;         /* from the layout's open(), for free() */
    size_t inline_keys; /* sizes up to this are hashed inline; 0 unless the hasher is the default */
    struct hasher hasher;
    const struct layout *layout;
    unsigned cell_bits;
    /* A line is cut into lanes. A key uses one word of each, and each costs an add an atomic write.
     */
    unsigned lanes;
    uint8_t part_first[MAX_LINES];
    uint64_t part_lines[MAX_LINES];
    int32_t has_cell[2 * (MAX_WORD_CELLS + 1)]; /* -1 or 0, for the cells of a line's two words */
    union {
        /* Where each cell's number is among a key's random bits, in the order of the vectors. */
        uint64_t cell_shift[MAX_WORD_CELLS * MAX_LANES];
        struct slot_shape slots;
    };
};

static inline uint64_t high_product(uint64_t first, uint64_t second)
{
    return (uint64_t)((__uint128_t)first * second >> 64);
}

/* The two halves of the product, XORed. */
static inline uint64_t folded_product(uint64_t first, uint64_t second)
{
    return first * second ^ high_product(first, second);
}

/* Keeps GCC from taking a value apart, and putting it together again for each use. */
static inline uint64_t as_it_is(uint64_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

/* Fresh bits from a hash, different for each `round`. */
static inline uint64_t remix(uint64_t hash, unsigned round)
{
    uint64_t stepped = UINT64_C(0x9e3779b97f4a7c15) * (round + 1);
    uint64_t flipped = UINT64_C(0xd6e8feb86659fd93);
#ifdef __x86_64__ /* GCC would add moves to these */
    __asm__("addq %2, %0\n\txorq %0, %1\n\tmulq %1\n\txorq %1, %0"
            : "+&a"(stepped), "+&d"(flipped)
            : "r"(hash)
            : "cc");
    return stepped;
#else
    return folded_product(stepped + hash, flipped ^ (stepped + hash));
#endif
}

static inline uint64_t page_of(const struct table *table, struct hash hash)
{
    return high_product(hash.page, table->geometry.pages);
}

/* From an array that has `width` words a hash: one, unless the hashes are wide. */
static inline struct hash packed_hash(const uint64_t *packed, unsigned width, size_t index)
{
    return (struct hash){packed[index * width], packed[index * width + width - 1]};
}

/* How many cells a key sets in the word that it picks from this lane. */
static inline unsigned cells_in_lane(const struct table *table, unsigned lane)
{
    return (table->geometry.line_cells + table->lanes - 1 - lane) / table->lanes;
}

/* All k of a key's cells, though some may coincide. */
struct cells {
    uint64_t page;
    unsigned count;
    uint16_t bit[MAX_KEY_WORDS * MAX_WORD_CELLS]; /* within the page */
};

/* The keys of one probe call, between which the revision is not looked at. */
enum {
    CHUNK = 1024
};

static inline size_t chunk_size(size_t left)
{
    return left < CHUNK ? left : CHUNK;
}

/* One key, as every layout gets it. Each takes what it needs. */
struct query {
    evb_key key;
    struct hash hash;
    uint64_t now_ms; /* 0 unless the filter has a TTL */
};

/* The same for up to CHUNK keys. */
struct key_batch {
    const evb_key *keys; /* NULL in a bulk load, which no layout that `reads_keys` meets */
    struct hash *hashes;
    size_t count;
    uint64_t now_ms;
    bool hashed; /* until then a probe may hash the keys as it goes, while it waits for memory */
    const uint16_t *places; /* in `keys`, if it is a part of another batch; then it is hashed */
};

static inline evb_key batch_key(const struct key_batch *batch, size_t index)
{
    return batch->keys[batch->places ? batch->places[index] : index];
}

/* Unless that has been done. */
void batch_hash(const struct table *table, struct key_batch *batch);

/* For a batch's results, a byte each: how many are 1 among 0s, and where those with this bit are.
 */
size_t count_trues(const void *results, size_t count);
size_t find_places(const void *results, size_t count, unsigned bit, uint16_t *places);

/* Of an add to one segment. However many race on a key, it is NEW for one at most. */
enum outcome {
    PRESENT,
    NEW,
    NO_ROOM /* nothing was written, so the key needs another segment */
};

struct added {
    size_t new;
    size_t no_room;
};

/* Counts the keys that are present. */
typedef size_t check_fn(const struct table *, struct key_batch *, bool *present);

/* Ends the caller's pin and returns 0, so that a single check is jumps and one return. */
typedef int check_key_fn(const struct table *, const void *key, size_t size, bool *present,
                         struct thread *pinned);

/* One implementation of the operations. A sealed layout has only the first three. */
struct probe {
    check_key_fn *check_key;
    bool (*check_one)(const struct table *, const struct query *);
    check_fn *check;
    check_fn *screen; /* optional: reads one line a key, and passes a few absent ones */
    enum outcome (*add_one)(const struct table *, const struct query *);
    struct added (*add)(const struct table *, struct key_batch *, unsigned char *outcomes);
    /* Counters only. Returns false, and changes nothing, if the key is surely absent. */
    bool (*remove)(const struct table *, const struct query *);
    /* Bits only. Adds to `copy`, which has the pages from `first` on, and counts new keys. */
    size_t (*add_private)(const struct table *, shared_word *copy, uint64_t first,
                          const uint64_t *packed, unsigned width, size_t count);
    const struct slot_rules *rules; /* slots only, in place of the four above */
};

enum simd {
    SIMD_NONE,
    SIMD_AVX2,
    SIMD_AVX512
};

/* The most that this processor, and this build, can run. */
enum simd processor_simd(void);

/* Vector loads of words being written are outside C11, so ThreadSanitizer gets plain probes. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define EVB_THREAD_SANITIZER
#endif
#endif
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(EVB_THREAD_SANITIZER)
#define EVB_AVX2 "avx2,bmi,bmi2,popcnt"
#endif

/* For a private page. */
static inline void page_unite(shared_word *page, const shared_word *words)
{
    for (unsigned i = 0; i < PAGE_WORDS; i++)
        word_copy(page + i, word_load(page + i) | word_load(words + i));
}

bool page_or(shared_word *page, const shared_word *words);
bool page_copy(shared_word *page, const shared_word *words);

#endif
