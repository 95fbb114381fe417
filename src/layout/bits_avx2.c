/* The default layout with AVX2: a line's six cells are two shifts and a test. */
#include "layout/page_lines.h"

#ifdef EVB_AVX2

#include <immintrin.h>

#define TARGET __attribute__((target(EVB_AVX2)))
#define INLINE static inline __attribute__((always_inline)) TARGET

/* The vectors alternate between the line's two words, and share out each word's cells. */
struct picks {
    __m256i mask;
    __m256i words;
};

INLINE __m256i cell_masks(const uint64_t *shifts, __m256i choice)
{
    __m256i bits = _mm256_srlv_epi64(choice, _mm256_loadu_si256((const void *)shifts));
    return _mm256_sllv_epi64(_mm256_set1_epi64x(1), bits & _mm256_set1_epi64x(63));
}

INLINE __m256i load_word(struct key_line at, unsigned half)
{
    return (__m256i)_mm256_broadcast_sd((const double *)at.words + word_of_half(at.choice, half));
}

INLINE struct picks load_picks(const struct table *table, struct key_line at)
{
    __m256i choices = _mm256_set1_epi64x((long long)at.choice);
    return (struct picks){cell_masks(table->cell_shift, choices) |
                              cell_masks(table->cell_shift + 4, choices),
                          _mm256_blend_epi32(load_word(at, 0), load_word(at, 1), 0xcc)};
}

INLINE __m128i word_masks(struct picks picks)
{
    return _mm256_castsi256_si128(picks.mask) | _mm256_extracti128_si256(picks.mask, 1);
}

INLINE bool line_holds(const struct table *table, struct key_line at)
{
    struct picks picks = load_picks(table, at);
    return _mm256_testc_si256(picks.words, picks.mask);
}

INLINE unsigned add_to_lines(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct targets targets;
    targets.lacking = 0;
    if (lines == 0)
        __builtin_unreachable();
    UNROLLED
    for (size_t part = 0; part < lines; part++) {
        struct picks picks = load_picks(table, at[part]);
        __m128i masks = word_masks(picks);
        targets.word[part * HALVES] = at[part].words + word_of_half(at[part].choice, 0);
        targets.word[part * HALVES + 1] = at[part].words + word_of_half(at[part].choice, 1);
        _mm_storeu_si128((void *)&targets.mask[part * HALVES], masks);
        __m128i complete = _mm_cmpeq_epi64(_mm256_castsi256_si128(picks.words) & masks, masks);
        uint32_t lacking = (uint32_t)_mm_movemask_pd((__m128d)complete) ^ 3;
        targets.lacking |= lacking << (part * HALVES);
    }
    after_vector_loads();
    return set_bits(&targets, lines * HALVES);
}

INLINE bool add_privately(const struct table *table, unsigned lines, const struct key_line *at)
{
    bool present = true;
    UNROLLED
    for (size_t part = 0; part < lines; part++) {
        struct key_line line = at[part];
        struct picks picks = load_picks(table, line);
        __m128i words = _mm256_castsi256_si128(picks.words) | word_masks(picks);
        _mm_storel_epi64((void *)(line.words + word_of_half(line.choice, 0)), words);
        _mm_storeh_pi((void *)(line.words + word_of_half(line.choice, 1)), (__m128)words);
        present &= _mm256_testc_si256(picks.words, picks.mask);
    }
    return !present;
}

#define PROBE one_line
#define LINES 1
#include "layout/probe_template.h"

#define SCREEN one_line_check
#define PROBE two_lines
#define LINES 2
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

#define PROBE three_lines
#define LINES 3
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

#define PROBE any_lines
#define LINES table->geometry.lines
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

const struct probe *bits_avx2_probe(unsigned lines)
{
    return lines == 1   ? &one_line
           : lines == 2 ? &two_lines
           : lines == 3 ? &three_lines
                        : &any_lines;
}

#else

const struct probe *bits_avx2_probe(unsigned lines)
{
    (void)lines;
    return NULL;
}

#endif
