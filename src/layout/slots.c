/* The widths of slots, and what each can hold. */
#include "layout/slots.h"

#include <math.h>

const struct layout *const COUNTED_LAYOUTS[] = {&counted_16_layout, &counted_21_layout,
                                                &counted_32_layout, &counted_64_layout, NULL};
const struct layout *const TIMED_LAYOUTS[] = {&timed_32_layout, &timed_64_layout, NULL};

static unsigned slots_in_word(const struct layout *layout)
{
    return 64 / layout->cell_bits;
}

/* Eight slots would be too few to even out the buckets' loads. */
static unsigned bucket_words(const struct layout *layout)
{
    return slots_in_word(layout) > 1 ? LINE_WORDS : 2 * LINE_WORDS;
}

static unsigned slots_in_bucket(const struct layout *layout)
{
    return bucket_words(layout) * slots_in_word(layout);
}

static uint64_t print_count(const struct layout *layout)
{
    return (UINT64_C(1) << layout->print_bits) - 1;
}

double slots_worst_rate(const struct layout *layout)
{
    return 2.0 * slots_in_bucket(layout) / (double)print_count(layout);
}

/* Larger buckets even out better. A few pages do worse, as the same pairs of buckets recur. */
double slots_room(const struct layout *layout, uint64_t pages)
{
    unsigned slots = slots_in_bucket(layout);
    double load = (slots == 32 ? 0.85 : slots == 24 ? 0.8 : 0.69) - 0.08 / sqrt((double)pages);
    return floor(load * (double)pages * PAGE_WORDS * slots_in_word(layout));
}

uint64_t slots_pages(const struct layout *layout, double keys)
{
    uint64_t enough = 1;
    while (slots_room(layout, enough) < keys)
        enough *= 2;
    for (uint64_t less = enough / 4; less; less /= 2)
        enough -= slots_room(layout, enough - less) < keys ? 0 : less;
    return enough;
}

struct geometry slots_geometry(const struct layout *layout, uint64_t pages, unsigned salt)
{
    return (struct geometry){pages, (uint16_t)(2 * bucket_words(layout) / LINE_WORDS),
                             (uint16_t)salt, layout->id};
}

static bool valid(const struct layout *layout, const struct geometry *geometry)
{
    return geometry->lines == slots_geometry(layout, 1, 0).lines;
}

static void prepare(struct table *table)
{
    const struct layout *layout = table->layout;
    uint64_t each = 0;
    for (unsigned slot = 0; slot < slots_in_word(layout); slot++)
        each |= UINT64_C(1) << slot * layout->cell_bits;
    uint64_t tops = each << (layout->cell_bits - 1);
    table->slots = (struct slot_shape){
        .each = each,
        .tops = tops,
        .below_tops = tops - each,
        .prints = each * print_count(layout),
        .tags = each * highest_tag(layout) << (layout->print_bits - 1),
        .print_count = print_count(layout),
        .pairs = table->geometry.pages * (PAGE_WORDS / 2 / bucket_words(layout)),
        .salt = salt_of(&table->geometry) * UINT64_C(0xd1b54a32d192ed03),
        .last_tag = (uint32_t)highest_tag(layout),
        .slot_bits = (uint8_t)layout->cell_bits,
        .print_bits = (uint8_t)layout->print_bits,
        .bucket_words = (uint8_t)bucket_words(layout),
    };
}

static const struct probe *choose(const struct geometry *geometry, enum simd simd)
{
    bool timed = geometry->layout >= timed_32_layout.id;
    return simd ? slots_avx2_probe(timed) : slots_plain_probe(timed);
}

static struct contents predict(const struct table *table, double keys)
{
    double slots = (double)table->geometry.pages * PAGE_WORDS * slots_in_word(table->layout);
    double fill = fmin(keys / slots, 1);
    return (struct contents){keys, fill, fill * slots_worst_rate(table->layout)};
}

/* A key that stays keeps its slot, so it is in any mix of a page's old and new words. */
#define SLOT_LAYOUT(number, tag, slot_bits, fingerprint_bits)                                      \
    {                                                                                              \
        .id = (number), .version = 2, .tags = (tag), .cell_bits = (slot_bits),                     \
        .print_bits = (fingerprint_bits), .valid = valid, .prepare = prepare, .probe = choose,     \
        .predict = predict, .combine = page_copy, .verify = verify_slots,                          \
    }

const struct layout counted_16_layout = SLOT_LAYOUT(LAYOUT_SLOTS, COUNTS, 16, 13);
const struct layout counted_21_layout = SLOT_LAYOUT(LAYOUT_SLOTS + 1, COUNTS, 21, 19);
const struct layout counted_32_layout = SLOT_LAYOUT(LAYOUT_SLOTS + 2, COUNTS, 32, 28);
const struct layout counted_64_layout = SLOT_LAYOUT(LAYOUT_SLOTS + 3, COUNTS, 64, 60);
const struct layout timed_32_layout = SLOT_LAYOUT(LAYOUT_SLOTS + 4, DEADLINES, 32, 20);
const struct layout timed_64_layout =
    SLOT_LAYOUT(LAYOUT_SLOTS + 5, DEADLINES, 64, 64 - MAX_STEP_BITS);
