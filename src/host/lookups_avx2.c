/*
 * The usual texts, with few branches: [http[s]://]HOST[:PORT][/...], where HOST has under 64 ASCII
 * characters and a dot, and is no address. lookups.c gives the same keys, and takes all others.
 */
#include "host/lookups.h"

#ifdef EVB_AVX2

#include <immintrin.h>
#include <string.h>

#define TARGET __attribute__((target(EVB_AVX2)))
#define INLINE static inline __attribute__((always_inline)) TARGET

enum {
    HALF = 16,
    BLOCK = 32,
    SURE_KEYS = 4, /* written whether the host has so many or not */
    TEXTS_AHEAD = 16
};

/* A bit for each character. */
struct marks {
    uint64_t in_name, dots;
};

INLINE uint64_t word_at(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

INLINE size_t scheme_size(const char *text)
{
    uint64_t start = word_at(text) | 0x20202020; /* in lower case */
    if ((start | 0x2000000000) == word_at("https://"))
        return 8;
    return start << 8 == word_at("http://") << 8 ? 7 : 0;
}

/* Moves bytes towards the start, and fills up with zeros. */
INLINE __m128i shifted(__m128i bytes, size_t by)
{
    const __m128i places = _mm_setr_epi8(0x70, 0x71, 0x72, 0x73, 0x74, 0x75, 0x76, 0x77, 0x78, 0x79,
                                         0x7a, 0x7b, 0x7c, 0x7d, 0x7e, 0x7f);
    return _mm_shuffle_epi8(bytes, _mm_add_epi8(places, _mm_set1_epi8((char)by)));
}

/* The bytes from `at`, with zeros past the end, which it never reads. The text has 8 or more. */
INLINE __m256i block_at(const char *text, size_t size, size_t at)
{
    if (at + BLOCK <= size)
        return _mm256_loadu_si256((const void *)(text + at));
    if (size < HALF) {
        __m128i first = _mm_loadl_epi64((const void *)text);
        __m128i rest = shifted(_mm_loadl_epi64((const void *)(text + size - 8)), HALF - size);
        return _mm256_set_m128i(_mm_setzero_si128(), shifted(_mm_unpacklo_epi64(first, rest), at));
    }
    size_t last = size - HALF, first = at < last ? at : last;
    return _mm256_set_m128i(shifted(_mm_loadu_si128((const void *)(text + last)), at + HALF - last),
                            shifted(_mm_loadu_si128((const void *)(text + first)), at - first));
}

/*
 * Each half of a byte has a table of the sorts that it allows, and a character's sort is the bit
 * that both have. A letter's sort then looks up the bit that makes it lower case.
 */
INLINE struct marks copy_lower(__m256i bytes, char *into)
{
    enum {
        EARLY = 1, /* a to o */
        LATE = 2,  /* p to z */
        DIGIT = 4,
        DASH = 8,
        UNDERSCORE = 16,
        DOT = -128,
        ANY = DIGIT | EARLY | LATE
    };
    const __m256i by_low = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(DIGIT | LATE, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, EARLY | LATE,
                      EARLY, EARLY, EARLY | DASH, EARLY | DOT, EARLY | UNDERSCORE));
    const __m256i by_high = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        0, 0, DASH | DOT, DIGIT, EARLY, LATE | UNDERSCORE, EARLY, LATE, 0, 0, 0, 0, 0, 0, 0, 0));
    const __m256i lower_by_sort = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 0x20, 0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    const __m256i low_half = _mm256_set1_epi8(0x0f);
    __m256i sorts = _mm256_shuffle_epi8(by_low, bytes) &
                    _mm256_shuffle_epi8(by_high, _mm256_srli_epi16(bytes, 4) & low_half);
    __m256i lower = _mm256_shuffle_epi8(lower_by_sort, sorts);
    _mm256_storeu_si256((void *)into, bytes | lower);
    __m256i foreign = _mm256_cmpeq_epi8(sorts, _mm256_setzero_si256());
    return (struct marks){~(uint32_t)_mm256_movemask_epi8(foreign),
                          (uint32_t)_mm256_movemask_epi8(sorts)};
}

INLINE bool is_digit(char character)
{
    return (unsigned char)(character - '0') <= 9;
}

INLINE bool ends_authority(const char *text, size_t size, size_t at)
{
    const uint64_t ends = UINT64_C(1) << '/' | UINT64_C(1) << '?' | UINT64_C(1) << '#';
    unsigned char next = (unsigned char)text[at - (at == size)];
    return (at == size) | ((next < 64) & ends >> (next & 63));
}

INLINE bool is_port(const char *text, size_t size, size_t at)
{
    size_t end = at + 1;
    while (end < size && is_digit(text[end]))
        end++;
    return text[at] == ':' && end > at + 1 && ends_authority(text, size, end);
}

/* The host, and a parent from each bit of `labels` on. */
INLINE void write_keys(evb_key *key, const char *name, size_t length, uint64_t labels)
{
    *key++ = (evb_key){name, length};
    do {
        _Pragma("GCC unroll 3") for (int i = 1; i < SURE_KEYS; i++)
        {
            size_t at = _tzcnt_u64(labels);
            *key++ = (evb_key){name + at, length - at};
            labels = _blsr_u64(labels);
        }
    } while (labels);
}

/* Whether an earlier text has this last label among its keys. If not, it becomes key `index`. */
INLINE bool share_top_level(struct lookups *lookups, size_t text, size_t index, const char *label,
                            size_t size)
{
    uint64_t word = size <= sizeof word ? _bzhi_u64(word_at(label), 8 * (unsigned)size) : ~index;
    size_t slot = word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TOP_LEVEL_BITS);
    bool known = lookups->top_levels[slot] == word;
    size_t key = index + (-(size_t)known & (lookups->top_level_keys[slot] - index)); /* no branch */
    lookups->top_levels[slot] = word;
    lookups->shared[text] = lookups->top_level_keys[slot] = (uint16_t)key;
    return known;
}

TARGET void gather_usual_avx2(struct lookups *lookups, const evb_key *texts, size_t count)
{
    size_t next = lookups->texts, keys = lookups->count;
    char *name = lookups->names + lookups->used;
    for (; next < count && has_room(keys, (size_t)(name - lookups->names)); next++) {
        __builtin_prefetch(texts[next + TEXTS_AHEAD < count ? next + TEXTS_AHEAD : next].data);
        const char *text = texts[next].data;
        size_t size = texts[next].size;
        if (size < 8)
            break;
        size_t start = scheme_size(text);
        struct marks marks = copy_lower(block_at(text, size, start), name);
        if (marks.in_name == UINT32_MAX) {
            struct marks more = copy_lower(block_at(text, size, start + BLOCK), name + BLOCK);
            marks.in_name |= more.in_name << BLOCK;
            marks.dots |= more.dots << BLOCK;
        }
        size_t length = _tzcnt_u64(~marks.in_name);
        uint64_t labels = _bzhi_u64(marks.dots, (unsigned)length) << 1;
        if (length == USUAL_HOST || !labels)
            break;
        size_t last_label = (size_t)(63 ^ __builtin_clzll(labels));
        if (last_label == length || is_digit(text[start + last_label]) ||
            !(ends_authority(text, size, start + length) || is_port(text, size, start + length)))
            break;

        write_keys(lookups->keys + keys, name, length, labels);
        keys += (size_t)_mm_popcnt_u64(labels);
        keys += !share_top_level(lookups, next, keys, name + last_label, length - last_label);
        lookups->starts[next + 1] = (uint16_t)keys;
        name += length;
    }
    lookups->texts = next;
    lookups->count = keys;
    lookups->used = (size_t)(name - lookups->names);
}

#endif
