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

/* Eight planes of 64 bits become eight of 32 with the same parities, each as a byte in four places.
 */
INLINE __m256i fold(__m256 first, __m256 second)
{
    __m256i both = (__m256i)_mm256_shuffle_ps(first, second, 0x88) ^
                   (__m256i)_mm256_shuffle_ps(first, second, 0xdd);
    __m128i by_byte = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm256_shuffle_epi8(both, _mm256_broadcastsi128_si256(by_byte));
}

INLINE uint64_t sixteen_parities(const struct static_table *own, const char *line, uint64_t bits,
                                 unsigned first)
{
    __m256i row = _mm256_set1_epi64x((long long)bits);
    __m256i low =
        fold(four_planes(own, line, row, first, 0), four_planes(own, line, row, first, 1));
    __m256i high =
        fold(four_planes(own, line, row, first, 2), four_planes(own, line, row, first, 3));
    __m256i two_bytes = _mm256_permute4x64_epi64(
        _mm256_unpacklo_epi32(low, high) ^ _mm256_unpackhi_epi32(low, high), 0xd8);
    __m128i all = _mm256_extracti128_si256(two_bytes, 1) ^ _mm256_castsi256_si128(two_bytes);
    /* Only a byte's own bits reach its sign. */
    all ^= _mm_slli_epi16(all, 4);
    all ^= _mm_slli_epi16(all, 2);
    all ^= _mm_slli_epi16(all, 1);
    return (unsigned)_mm_movemask_epi8(all);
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
