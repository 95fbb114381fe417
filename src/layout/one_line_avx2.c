/* The one-line layout with AVX2: one multiplication, three shifts and a test. */
#include "layout/one_line.h"

#ifdef EVB_AVX2

#include <immintrin.h>

#define TARGET __attribute__((target(EVB_AVX2)))
#define INLINE static inline __attribute__((always_inline)) TARGET

struct picks {
    __m256i second; /* bit 1 is set where the key has the second word of the pair */
    __m256i mask;
    __m256i words;
};

INLINE __m256i cell_masks(const struct table *table, __m256i bits, unsigned cell)
{
    __m256i shifts = _mm256_loadu_si256((const void *)(table->cell_shift + cell * LANES));
    return _mm256_sllv_epi64(_mm256_set1_epi64x(1),
                             _mm256_srlv_epi64(bits, shifts) & _mm256_set1_epi64x(63));
}

INLINE struct picks load_picks(const struct table *table, struct key_line at)
{
    const uint32_t by[LANES] = LANE_MULTIPLIERS;
    __m256i bits = _mm256_mul_epu32(_mm256_set1_epi64x((long long)at.choice),
                                    _mm256_setr_epi64x(by[0], by[2], by[1], by[3]));
    __m256i second = _mm256_srli_epi64(bits, WORD_CHOICE_BIT - 1);
    const double *line = (const double *)at.words;
    __m256d words = _mm256_blend_pd(_mm256_permutevar_pd(_mm256_load_pd(line), second),
                                    _mm256_permutevar_pd(_mm256_load_pd(line + 4), second), 0xa);
    return (struct picks){second,
                          cell_masks(table, bits, 0) | cell_masks(table, bits, 1) |
                              cell_masks(table, bits, 2),
                          (__m256i)words};
}

INLINE bool has_cells(const struct table *table, unsigned lines, const struct key_line *at)
{
    (void)lines;
    struct picks picks = load_picks(table, *at);
    return _mm256_testc_si256(picks.words, picks.mask);
}

INLINE __m256i in_lane_order(__m256i vector)
{
    return _mm256_permute4x64_epi64(vector, 0xd8);
}

INLINE unsigned add_to_lines(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct picks picks = load_picks(table, *at);
    struct targets targets;
    __m256i complete = _mm256_cmpeq_epi64(picks.words & picks.mask, picks.mask);
    __m256i offsets = _mm256_slli_epi64(in_lane_order(picks.second) & _mm256_set1_epi64x(2), 2);
    __m256i pairs = _mm256_set1_epi64x((long long)at->words) + _mm256_setr_epi64x(0, 16, 32, 48);
    _mm256_storeu_si256((void *)targets.word, pairs + offsets);
    _mm256_storeu_si256((void *)targets.mask, in_lane_order(picks.mask));
    targets.lacking = (uint32_t)_mm256_movemask_pd((__m256d)in_lane_order(complete)) ^ 15;
    after_vector_loads();
    return set_bits(&targets, lines * LANES);
}

INLINE bool add_privately(const struct table *table, unsigned lines, const struct key_line *at)
{
    (void)lines;
    struct picks picks = load_picks(table, *at);
    __m256i in_first =
        _mm256_cmpeq_epi64(picks.second & _mm256_set1_epi64x(2), _mm256_setzero_si256());
    __m256i firsts = picks.mask & in_first;
    __m256i seconds = picks.mask ^ firsts;
    __m256i *line = (__m256i *)at->words;
    line[0] |= _mm256_unpacklo_epi64(firsts, seconds);
    line[1] |= _mm256_unpackhi_epi64(firsts, seconds);
    return !_mm256_testc_si256(picks.words, picks.mask);
}

#define PROBE avx2
#define LINES 1
#include "layout/probe_template.h"

const struct probe *one_line_avx2_probe(void)
{
    return &avx2;
}

#else

const struct probe *one_line_avx2_probe(void)
{
    return NULL;
}

#endif
