/* The static layout with AVX2: sixteen planes are folded together, down to a bit each. */
#include "layout/static.h"

#ifdef EVB_AVX2

#include <immintrin.h>

#define TARGET __attribute__((target(EVB_AVX2)))
#define INLINE static inline __attribute__((always_inline)) TARGET

/* Two planes from the first eight of sixteen, and two from the second. */
INLINE __m256 four_planes(const struct static_table *own, const char *line, __m256i row,
                          unsigned first, unsigned vector)
{
    const uint8_t *starts = own->pair_start + first / 2 + vector;
    __m256i pairs =
        _mm256_loadu2_m128i((const void *)(line + starts[4]), (const void *)(line + starts[0]));
    unsigned at = first + 4 * vector;
    __m256i planes =
        _mm256_shuffle_epi8(pairs, _mm256_load_si256((const void *)own->pair_bytes[at]));
    return (
        __m256)(_mm256_srlv_epi64(planes, _mm256_load_si256((const void *)&own->pair_shift[at])) &
                row);
}

/* Eight planes of 64 bits become eight of 16 with the same parities, in 32-bit places. */
INLINE __m256i fold(__m256 first, __m256 second)
{
    __m256i both = (__m256i)_mm256_shuffle_ps(first, second, 0x88) ^
                   (__m256i)_mm256_shuffle_ps(first, second, 0xdd);
    return _mm256_srai_epi32(both ^ _mm256_slli_epi32(both, 16), 16);
}

INLINE uint64_t sixteen_parities(const struct static_table *own, const char *line, uint64_t bits,
                                 unsigned first)
{
    __m256i row = _mm256_set1_epi64x((long long)bits);
    __m256i all = _mm256_packs_epi32(
        fold(four_planes(own, line, row, first, 0), four_planes(own, line, row, first, 1)),
        fold(four_planes(own, line, row, first, 2), four_planes(own, line, row, first, 3)));
    all ^= _mm256_slli_epi16(all, 8);
    all ^= _mm256_slli_epi16(all, 4);
    all ^= _mm256_slli_epi16(all, 2);
    all ^= _mm256_slli_epi16(all, 1);
    return _pext_u32((unsigned)_mm256_movemask_epi8(all), 0xaaaaaaaa);
}

INLINE uint64_t parities(const struct table *table, const char *line, uint64_t row)
{
    uint64_t found = sixteen_parities(table->extra, line, row, 0);
    for (unsigned first = 16; __builtin_expect(first < table->geometry.line_cells, 0); first += 16)
        found |= sixteen_parities(table->extra, line, row, first) << first;
    return found;
}

#include "layout/static_template.h"

const struct probe *static_avx2_probe(void)
{
    return &probe;
}

#else

const struct probe *static_avx2_probe(void)
{
    return NULL;
}

#endif
