/* The default layout with AVX2: a line's six cells are tested side by side. */
#include "layout/page_lines.h"

#ifdef EVB_AVX2

#include <immintrin.h>

#define TARGET __attribute__((target(EVB_AVX2)))
#define INLINE static inline __attribute__((always_inline)) TARGET

INLINE __m256i cell_masks(const uint64_t *shifts, __m256i choice)
{
    __m256i bits = _mm256_srlv_epi64(choice, _mm256_loadu_si256((const void *)shifts));
    return _mm256_sllv_epi64(_mm256_set1_epi64x(1), bits & _mm256_set1_epi64x(63));
}

/* The lanes alternate between the line's two words, and share out their cells. */
INLINE __m256i lane_masks(const struct table *table, struct key_line at)
{
    __m256i choices = _mm256_set1_epi64x((long long)at.choice);
    return cell_masks(table->cell_shift, choices) | cell_masks(table->cell_shift + 4, choices);
}

INLINE __m128i word_masks(const struct table *table, struct key_line at)
{
    __m256i masks = lane_masks(table, at);
    return _mm256_extracti128_si256(masks, 1) | _mm256_castsi256_si128(masks);
}

/*
 * A line's cells, each as the sign of a 32-bit lane: three of the first word, a spare lane, and the
 * same for the second. The second word's lanes get the choice from bit 16 on.
 */
INLINE __m256i cells_as_signs(struct key_line at)
{
    const int low = 0x03020100;
    const int high = 0x05040302;
    __m256i choice = _mm256_shuffle_epi8(_mm256_set1_epi64x((long long)at.choice),
                                         _mm256_setr_epi32(low, low, low, 0, high, high, high, 0));
    /* One product moves the word's two bits and the cell's highest to the top, side by side. */
    __m256i kept = _mm256_setr_epi32(3 << 18 | 1 << 5, 3 << 18 | 1 << 11, 7 << 17, 0,
                                     3 << 22 | 1 << 9, 3 << 22 | 1 << 15, 7 << 21, 0);
    __m256i moves = _mm256_setr_epi32(1 << 12 | 1 << 24, 1 << 12 | 1 << 18, 1 << 12, 0,
                                      1 << 8 | 1 << 20, 1 << 8 | 1 << 14, 1 << 8, 0);
    __m256i places = _mm256_srli_epi32(_mm256_mullo_epi32(choice & kept, moves), 29);
    const __m256i *halves = (const void *)at.words;
    __m256i picked = _mm256_blend_epi32(_mm256_permutevar8x32_epi32(halves[0], places),
                                        _mm256_permutevar8x32_epi32(halves[1], places), 0xf0);
    __m256i bits = _mm256_srlv_epi32(choice, _mm256_setr_epi32(0, 6, 12, 0, 4, 10, 16, 0));
    return _mm256_sllv_epi32(
        picked, _mm256_andnot_si256(bits, _mm256_setr_epi32(31, 31, 31, 0, 31, 31, 31, 0)));
}

INLINE bool has_cells(const struct table *table, unsigned lines, const struct key_line *at)
{
    __m256i all = cells_as_signs(at[0]);
    UNROLLED
    for (unsigned part = 1; part < lines; part++)
        all &= cells_as_signs(at[part]);
    return _mm256_testc_ps((__m256)all, _mm256_loadu_ps((const void *)table->has_cell));
}

/* For single calls, which overlap only if few of their instructions wait for the line. */
#define LINE_HAS_CELLS line_has_cells
INLINE bool line_has_cells(const struct table *table, const struct key_line *at)
{
    __m256d words = _mm256_blend_pd(_mm256_broadcast_sd((const void *)word_of_half(*at, 0)),
                                    _mm256_broadcast_sd((const void *)word_of_half(*at, 1)), 0xa);
    return _mm256_testc_si256((__m256i)words, lane_masks(table, *at));
}

/* Leaves `lacking` unset. */
INLINE void find_words(const struct table *table, unsigned lines, const struct key_line *at,
                       struct targets *targets)
{
    UNROLLED
    for (size_t part = 0; part < lines; part++) {
        __m128i masks = word_masks(table, at[part]);
        targets->word[part * HALVES] = word_of_half(at[part], 0);
        targets->word[part * HALVES + 1] = word_of_half(at[part], 1);
        targets->mask[part * HALVES] = (uint64_t)_mm_cvtsi128_si64(masks);
        targets->mask[part * HALVES + 1] = (uint64_t)_mm_extract_epi64(masks, 1);
    }
}

/* For most keys that are new, the very last word decides, so the others need not be looked at. */
INLINE unsigned add_to_lines(const struct table *table, unsigned lines, const struct key_line *at)
{
    if (lines == 0)
        __builtin_unreachable();
    unsigned last = lines * HALVES - 1;
    /* Into the nearest cache together, as each write waits for the last. */
    UNROLLED
    for (size_t part = 0; part + 1 < lines; part++)
        __builtin_prefetch((const void *)at[part].words);
    struct targets in_registers;
    find_words(table, lines, at, &in_registers);
    if (in_registers.mask[last] & ~word_load(in_registers.word[last]))
        return set_bits_up_to(&in_registers, last);
    bool present = has_cells(table, lines, at);
    after_vector_loads();
    if (present)
        return PRESENT;
    struct targets targets;
    find_words(table, lines, at, &targets);
    while (last-- > 0)
        if (targets.mask[last] & ~word_load(targets.word[last]))
            return set_bits_up_to(&targets, last);
    return PRESENT;
}

INLINE bool add_privately(const struct table *table, unsigned lines, const struct key_line *at)
{
    bool present = true;
    UNROLLED
    for (size_t part = 0; part < lines; part++) {
        __m128i masks = word_masks(table, at[part]);
        __m128i *first = (void *)word_of_half(at[part], 0);
        __m64 *second = (void *)word_of_half(at[part], 1);
        __m128i words = (__m128i)_mm_loadh_pi((__m128)_mm_loadl_epi64(first), second);
        _mm_storel_epi64(first, words | masks);
        _mm_storeh_pi(second, (__m128)(words | masks));
        present &= _mm_testc_si128(words, masks);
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
