#include "redis/store/placement.h"

#include <inttypes.h>
#include <string.h>

#include "base/checksum.h"
#include "base/sys.h"
#include "format/versions.h"

static const char MAGIC[8] = {'E', 'V', 'B', 'R', 'E', 'D', 'I', 'S'};

/*
 * Shards are a page short of a power of two, so that the trailer does not push one into the
 * allocator's next size. Small filters get small shards, as a few large ones cannot be spread
 * evenly.
 */
enum {
    MIN_SHARDS = 64,
    KEPT_ID_BITS = 40 /* by a rename; they include those that choose the slots */
};

static uint64_t checksum_of(const struct placement *placement)
{
    return checksum(placement, offsetof(struct placement, checksum));
}

static unsigned least_version(const struct placement *placement)
{
    return is_segmented(placement) ? 2 : params_version(&placement->params);
}

void placement_seal(struct placement *placement)
{
    placement->checksum = checksum_of(placement);
}

int placement_new(const struct params *params, const struct shape *shape,
                  const struct placement *replaced, struct placement *placement)
{
    *placement =
        (struct placement){.shard_pages = MAX_SHARD_PAGES, .params = *params, .shape = *shape};
    memcpy(placement->magic, MAGIC, sizeof MAGIC);
    placement->version = least_version(placement);
    while (placement->shard_pages > 1 && shard_count(placement) < MIN_SHARDS)
        placement->shard_pages /= 2;
    int code = sys_random(&placement->id);
    placement->lineage = replaced ? replaced->lineage : placement->id;
    placement_seal(placement);
    return code;
}

int placement_parse(const void *bytes, size_t size, struct placement *placement)
{
    *placement = (struct placement){0};
    memcpy(placement, bytes, size < sizeof *placement ? size : sizeof *placement);
    bool ours = memcmp(placement->magic, MAGIC, sizeof MAGIC) == 0;
    bool whole = placement->checksum == checksum_of(placement);
    if (ours && placement->version > PLACEMENT_VERSION)
        return fail_version("its record on the server", placement->version, whole);
    if (ours && whole && placement->version >= EXTENSIBLE_VERSION &&
        (!params_known(&placement->params) || !kind_fits_redis(kind_of(&placement->params)) ||
         !layout_of(&placement->shape.geometry)))
        return fail_unknown("it");
    if (ours && whole && size >= sizeof *placement && params_valid(&placement->params) &&
        placement->version >= least_version(placement) &&
        kind_fits_redis(kind_of(&placement->params)) &&
        shape_valid(&placement->shape, &placement->params) && placement->shard_pages >= 1 &&
        placement->shard_pages <= MAX_SHARD_PAGES)
        return 0;
    return fail_damaged_entry();
}

int placement_moved(const struct placement *placement, struct placement *moved)
{
    uint64_t random = 0;
    int code = sys_random(&random);
    *moved = *placement;
    moved->id += (1 + random % (UINT64_MAX >> KEPT_ID_BITS)) << KEPT_ID_BITS;
    placement_seal(moved);
    return code;
}

uint64_t placement_identity(const struct placement *placement)
{
    return placement->id % (UINT64_C(1) << KEPT_ID_BITS);
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

uint64_t shard_count(const struct placement *placement)
{
    return divide_up(placement->shape.geometry.pages, placement->shard_pages);
}

/* At equal steps round the slots, so any range of slots has its share to within one shard. */
struct key shard_key(const struct placement *placement, uint64_t shard)
{
    unsigned slot = (placement->id + shard * SLOTS / shard_count(placement)) % SLOTS;
    return key_in_slot(slot, "%016" PRIx64 ":%" PRIu64, placement->id, shard);
}

uint64_t shards_in_slot(const struct placement *placement, unsigned slot)
{
    uint64_t step = (slot - placement->id) % SLOTS;
    uint64_t shards = shard_count(placement);
    return divide_up((step + 1) * shards, SLOTS) - divide_up(step * shards, SLOTS);
}

size_t shard_bytes(const struct placement *placement, uint64_t shard)
{
    uint64_t rest = placement->shape.geometry.pages - shard * placement->shard_pages;
    return (rest < placement->shard_pages ? rest : placement->shard_pages) * PAGE_BYTES;
}

uint64_t stripe_count(const struct placement *placement)
{
    uint64_t shards = shard_count(placement);
    return shards < COUNT_SHARDS ? shards : COUNT_SHARDS;
}

uint64_t stripe_shard(const struct placement *placement, uint64_t stripe)
{
    return stripe * shard_count(placement) / stripe_count(placement);
}
