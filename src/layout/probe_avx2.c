/* Bits with AVX2: a line's six cells are two shifts and a test. Writes stay 64-bit atomics. */
#include "layout/probe_rule.h"

/* Vector loads of words being written are outside C11, so ThreadSanitizer gets the plain probe. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define EVB_THREAD_SANITIZER
#endif
#endif

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(EVB_THREAD_SANITIZER)

#include <immintrin.h>

#define FEATURES "avx2,bmi,bmi2"
#define INLINE static inline __attribute__((always_inline, target(FEATURES)))
#define ENTRY static __attribute__((flatten, target(FEATURES)))

/* The lanes alternate between the line's two words, and share out each word's cells. */
struct picks {
    __m256i mask;
    __m256i words;
};

INLINE __m256i cell_masks(const uint64_t *shifts, __m256i choice)
{
    __m256i bits = _mm256_srlv_epi64(choice, _mm256_loadu_si256((const void *)shifts));
    return _mm256_sllv_epi64(_mm256_set1_epi64x(1), bits & _mm256_set1_epi64x(63));
}

INLINE __m256i load_word(const shared_word *word)
{
    return (__m256i)_mm256_broadcast_sd((const double *)word);
}

INLINE struct picks load_picks(const struct table *table, const shared_word *line, uint64_t choice)
{
    __m256i choices = _mm256_set1_epi64x((long long)choice);
    return (struct picks){cell_masks(table->cell_shift[0], choices) |
                              cell_masks(table->cell_shift[2], choices),
                          _mm256_blend_epi32(load_word(line + word_of_half(choice, 0)),
                                             load_word(line + word_of_half(choice, 1)), 0xcc)};
}

INLINE __m128i word_masks(struct picks picks)
{
    return _mm256_castsi256_si128(picks.mask) | _mm256_extracti128_si256(picks.mask, 1);
}

INLINE bool line_holds(const struct table *table, const shared_word *line, uint64_t choice)
{
    struct picks picks = load_picks(table, line, choice);
    return _mm256_testc_si256(picks.words, picks.mask);
}

INLINE bool add_to_lines(const struct table *table, const struct key_lines *at, unsigned lines)
{
    struct targets targets;
    targets.lacking = 0;
    if (lines == 0)
        __builtin_unreachable();
    UNROLLED
    for (size_t part = 0; part < lines; part++) {
        uint64_t choice = at->choice[part];
        struct picks picks = load_picks(table, at->line[part], choice);
        __m128i masks = word_masks(picks);
        targets.word[part * LINE_HALVES] = at->line[part] + word_of_half(choice, 0);
        targets.word[part * LINE_HALVES + 1] = at->line[part] + word_of_half(choice, 1);
        _mm_storeu_si128((void *)&targets.mask[part * LINE_HALVES], masks);
        __m128i complete = _mm_cmpeq_epi64(_mm256_castsi256_si128(picks.words) & masks, masks);
        uint32_t lacking = (uint32_t)_mm_movemask_pd((__m128d)complete) ^ 3;
        targets.lacking |= lacking << (part * LINE_HALVES);
    }
    after_vector_loads();
    return set_bits(&targets, lines * LINE_HALVES);
}

INLINE bool set_line(const struct table *table, shared_word *line, uint64_t choice)
{
    struct picks picks = load_picks(table, line, choice);
    __m128i words = _mm256_castsi256_si128(picks.words) | word_masks(picks);
    word_copy(line + word_of_half(choice, 0), (uint64_t)words[0]);
    word_copy(line + word_of_half(choice, 1), (uint64_t)words[1]);
    return !_mm256_testc_si256(picks.words, picks.mask);
}

#include "layout/probe_loops.h"

const struct probe *avx2_probe(void)
{
    static const struct probe probe = {check_key,    add_key,    check_hash, hash_keys,
                                       check_hashes, add_hashes, NULL,       add_private};
    __builtin_cpu_init();
    bool supported = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                     __builtin_cpu_supports("bmi2");
    return supported ? &probe : NULL;
}

#else

const struct probe *avx2_probe(void)
{
    return NULL;
}

#endif
