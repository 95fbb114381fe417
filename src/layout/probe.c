#include "layout/probe.h"

#include "layout/byte_sets.h"
#include "layout/hash.h"

__attribute__((flatten)) void batch_hash(const struct table *table, struct key_batch *batch)
{
    const struct key_batch own = *batch; /* or each store would make the compiler read it again */
    for (size_t i = 0; !own.hashed && i < own.count; i++) {
        __builtin_prefetch(own.keys[i + KEYS_AHEAD < own.count ? i + KEYS_AHEAD : i].data);
        own.hashes[i] = hash_for(table, own.keys[i]);
    }
    batch->hashed = true;
}

size_t count_trues(const void *results, size_t count)
{
    _Static_assert(CHUNK / 8 < 256, "each byte holds its sum");
    const unsigned char *bytes = results;
    uint64_t sums = 0;
    size_t trues = 0;
#pragma GCC unroll 4
    for (; count >= 8; count -= 8, bytes += 8)
        sums += eight_bytes(bytes);
    while (count)
        trues += bytes[--count];
    for (; sums; sums >>= 8)
        trues += sums & 0xff;
    return trues;
}

/* 64 results at a time, since the end of each run of places is a branch that is hard to predict. */
size_t find_places(const void *results, size_t count, unsigned bit, uint16_t *places)
{
    const unsigned char *bytes = results;
    uint16_t *end = places;
    size_t first = 0;
    for (; first + 64 <= count; first += 64) {
        uint64_t set = 0;
#pragma GCC unroll 8
        for (size_t at = 0; at < 64; at += 8)
            set |= bytes_as_bits(eight_bytes(bytes + first + at) >> bit) << at;
        for (; set; set &= set - 1)
            *end++ = (uint16_t)(first + (unsigned)__builtin_ctzll(set));
    }
    for (; first < count; first++) {
        *end = (uint16_t)first;
        end += bytes[first] >> bit & 1;
    }
    return (size_t)(end - places);
}

enum simd processor_simd(void)
{
#ifdef EVB_AVX2
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt"))
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
                       __builtin_cpu_supports("avx512vpopcntdq")
                   ? SIMD_AVX512
                   : SIMD_AVX2;
#endif
    return SIMD_NONE;
}

bool page_or(shared_word *page, const shared_word *words)
{
    bool changed = false;
    for (unsigned i = 0; i < PAGE_WORDS; i++) {
        uint64_t lacking = word_load(words + i) & ~word_load(page + i);
        if (lacking) {
            word_or(page + i, lacking);
            changed = true;
        }
    }
    return changed;
}

bool page_copy(shared_word *page, const shared_word *words)
{
    bool changed = false;
    for (unsigned i = 0; i < PAGE_WORDS; i++) {
        uint64_t word = word_load(words + i);
        if (word != word_load(page + i)) {
            word_copy(page + i, word);
            changed = true;
        }
    }
    return changed;
}
