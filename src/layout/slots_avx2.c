/* Slots with AVX2, half a line at a time. */
#include "layout/slots.h"

#ifdef EVB_AVX2

#include <immintrin.h>

#define TARGET __attribute__((target(EVB_AVX2)))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define LANE_WORDS 4

typedef uint64_t lanes __attribute__((vector_size(32)));

INLINE lanes load_lanes(const shared_word *words)
{
    return (lanes)_mm256_load_si256((const void *)words);
}

INLINE bool any_marked(lanes marks, uint64_t tops)
{
    return !_mm256_testz_si256((__m256i)marks, _mm256_set1_epi64x((long long)tops));
}

INLINE uint32_t marked_bytes(lanes marks)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_add_epi8((__m256i)marks, _mm256_set1_epi8(0x7f)));
}

#include "layout/slots_template.h"

const struct probe *slots_avx2_probe(bool timed)
{
    return timed ? &timed_probe : &counted_probe;
}

#else

const struct probe *slots_avx2_probe(bool timed)
{
    (void)timed;
    return NULL;
}

#endif
