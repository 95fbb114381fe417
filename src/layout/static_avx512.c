/* The static layout with AVX-512: eight planes are a shuffle, a shift and a count of bits. */
#include "layout/static.h"

#ifdef EVB_AVX2

#include <immintrin.h>

#define TARGET __attribute__((target(EVB_AVX2 ",avx512f,avx512bw,avx512vbmi,avx512vpopcntdq")))
#define INLINE static inline __attribute__((always_inline)) TARGET

INLINE __mmask8 eight_parities(const struct static_table *own, __m512i line, __m512i row,
                               unsigned first)
{
    __m512i planes = _mm512_permutexvar_epi8(_mm512_load_si512(own->plane_bytes[first]), line);
    __m512i products = _mm512_srlv_epi64(planes, _mm512_load_si512(&own->plane_shift[first])) & row;
    return _mm512_test_epi64_mask(_mm512_popcnt_epi64(products), _mm512_set1_epi64(1));
}

INLINE uint64_t sixteen_parities(const struct static_table *own, const char *bytes, uint64_t bits,
                                 unsigned first)
{
    __m512i line = _mm512_load_si512(bytes);
    __m512i row = _mm512_set1_epi64((long long)bits);
    return _mm512_kunpackb(eight_parities(own, line, row, first + 8),
                           eight_parities(own, line, row, first));
}

INLINE uint64_t parities(const struct table *table, const char *line, uint64_t row)
{
    uint64_t found = sixteen_parities(table->extra, line, row, 0);
    for (unsigned first = 16; __builtin_expect(first < table->geometry.line_cells, 0); first += 16)
        found |= sixteen_parities(table->extra, line, row, first) << first;
    return found;
}

#include "layout/static_template.h"

const struct probe *static_avx512_probe(void)
{
    return &probe;
}

#else

const struct probe *static_avx512_probe(void)
{
    return NULL;
}

#endif
