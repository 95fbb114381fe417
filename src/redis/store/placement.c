#include "redis/store/placement.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/sys.h"
#include "layout/hash.h"

static const char MAGIC[8] = {'E', 'V', 'B', 'R', 'E', 'D', 'I', 'S'};

/*
 * A page short of a power of two, so that the trailer does not push a shard into the allocator's
 * next size. Small filters get small shards, as a few large ones cannot be spread evenly.
 */
enum {
    MAX_SHARD_PAGES = 1023,
    MIN_SHARDS = 64
};

static uint64_t checksum_of(const struct layout *layout)
{
    return checksum(layout, offsetof(struct layout, checksum));
}

int layout_new(const struct params *params, const struct shape *shape,
               const struct layout *replaced, struct layout *layout)
{
    *layout = (struct layout){.version = LAYOUT_VERSION,
                              .shard_pages = MAX_SHARD_PAGES,
                              .params = *params,
                              .shape = *shape};
    memcpy(layout->magic, MAGIC, sizeof MAGIC);
    while (layout->shard_pages > 1 && shard_count(layout) < MIN_SHARDS)
        layout->shard_pages /= 2;
    int code = sys_random(&layout->id);
    layout->lineage = replaced ? replaced->lineage : layout->id;
    layout->checksum = checksum_of(layout);
    return code;
}

int layout_parse(const void *bytes, size_t size, struct layout *layout)
{
    *layout = (struct layout){0};
    memcpy(layout, bytes, size < sizeof *layout ? size : sizeof *layout);
    bool ours = memcmp(layout->magic, MAGIC, sizeof MAGIC) == 0;
    bool whole = layout->checksum == checksum_of(layout);
    if (ours && layout->version > LAYOUT_VERSION)
        return fail_version("its catalog entry", layout->version, whole);
    if (ours && whole && size == sizeof *layout && layout->version == LAYOUT_VERSION &&
        params_valid(&layout->params) && layout->params.kind == EVB_FIXED &&
        shape_valid(&layout->shape, &layout->params) && layout->shard_pages >= 1 &&
        layout->shard_pages <= MAX_SHARD_PAGES)
        return 0;
    return fail(EVB_DAMAGED, "its catalog entry is damaged");
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

uint64_t shard_count(const struct layout *layout)
{
    return divide_up(layout->shape.geometry.pages, layout->shard_pages);
}

/* At equal steps round the slots, so any range of slots has its share to within one shard. */
struct key shard_key(const struct layout *layout, uint64_t shard)
{
    unsigned slot = (layout->id + shard * SLOTS / shard_count(layout)) % SLOTS;
    return key_in_slot(slot, "%016" PRIx64 ":%" PRIu64, layout->id, shard);
}

uint64_t shards_in_slot(const struct layout *layout, unsigned slot)
{
    uint64_t step = (slot - layout->id) % SLOTS;
    uint64_t shards = shard_count(layout);
    return divide_up((step + 1) * shards, SLOTS) - divide_up(step * shards, SLOTS);
}

size_t shard_bytes(const struct layout *layout, uint64_t shard)
{
    uint64_t rest = layout->shape.geometry.pages - shard * layout->shard_pages;
    return (rest < layout->shard_pages ? rest : layout->shard_pages) * PAGE_BYTES;
}

uint64_t stripe_count(const struct layout *layout)
{
    uint64_t shards = shard_count(layout);
    return shards < COUNT_STRIPES ? shards : COUNT_STRIPES;
}

uint64_t stripe_shard(const struct layout *layout, uint64_t stripe)
{
    return stripe * shard_count(layout) / stripe_count(layout);
}
