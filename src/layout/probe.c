#include "layout/probe.h"

#include "layout/hash.h"

__attribute__((flatten)) void hash_keys(const struct table *table, const evb_key *keys,
                                        size_t count, struct hash *hashes)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(keys[i + KEYS_AHEAD < count ? i + KEYS_AHEAD : i].data);
        hashes[i] = hash_for(table, keys[i]);
    }
}

bool has_avx2(void)
{
#ifdef EVB_AVX2
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
#else
    return false;
#endif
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
