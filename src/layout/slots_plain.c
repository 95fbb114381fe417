/* Slots in plain C, a word at a time. */
#include "layout/slots.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))
#define LANE_WORDS 1

typedef uint64_t lanes;

INLINE lanes load_lanes(const shared_word *words)
{
    return slot_load(words);
}

INLINE bool any_marked(lanes marks, uint64_t tops)
{
    return marks & tops;
}

/* No byte has two marks, so the sum stays within each. The product gathers their top bits. */
INLINE uint32_t marked_bytes(lanes marks)
{
    uint64_t tops = (marks + UINT64_C(0x7f7f7f7f7f7f7f7f)) & UINT64_C(0x8080808080808080);
    return (uint32_t)(tops * UINT64_C(0x0002040810204081) >> 56);
}

#include "layout/slots_template.h"

const struct probe *slots_plain_probe(bool timed)
{
    return timed ? &timed_probe : &counted_probe;
}
