#include "redis/store/listing.h"

#include <string.h>

#include "base/checksum.h"
#include "format/versions.h"

static size_t bytes_with(uint64_t count)
{
    return offsetof(struct listing, segments) + count * sizeof(struct listed_segment);
}

static uint64_t checksum_of(const struct listing *listing)
{
    size_t start = offsetof(struct listing, count);
    return checksum((const char *)listing + start, bytes_with(listing->count) - start);
}

static void append(struct listing *listing, const struct placement *segment)
{
    listing->segments[listing->count++] =
        (struct listed_segment){segment->id, segment->shard_pages, segment->shape};
    listing->checksum = checksum_of(listing);
}

struct listing listing_of(const struct placement *head)
{
    struct listing listing = {.head = *head};
    if (!is_segmented(head))
        append(&listing, head);
    return listing;
}

int listing_append(struct listing *listing, const struct shape *shape)
{
    if (!is_segmented(&listing->head))
        return 0;
    struct placement segment;
    int code = placement_new(&listing->head.params, shape, NULL, &segment);
    if (!code)
        append(listing, &segment);
    return code;
}

struct listing listing_part(const struct listing *listing, uint64_t first, uint64_t count)
{
    struct listing part = {.head = listing->head, .count = count};
    memcpy(part.segments, listing->segments + first, count * sizeof *part.segments);
    part.checksum = checksum_of(&part);
    return part;
}

size_t listing_bytes(const struct listing *listing)
{
    return is_segmented(&listing->head) ? bytes_with(listing->count) : sizeof listing->head;
}

static int fail_damaged(void)
{
    return fail(EVB_DAMAGED, "its catalog entry is damaged");
}

int listing_parse(const void *bytes, size_t size, struct listing *listing)
{
    struct placement head;
    int code = placement_parse(bytes, size, &head);
    if (code)
        return code;
    *listing = listing_of(&head);
    if (!is_segmented(&head))
        return size == sizeof head ? 0 : fail_damaged();
    memcpy(listing, bytes, size < sizeof *listing ? size : sizeof *listing);
    if (listing->count < 1 || listing->count > MAX_SEGMENTS || size != bytes_with(listing->count) ||
        listing->checksum != checksum_of(listing))
        return fail_damaged();
    for (uint64_t i = 0; i < listing->count; i++) {
        const struct listed_segment *segment = &listing->segments[i];
        if (!layout_of(&segment->shape.geometry))
            return fail_unknown("it");
        if (!shape_valid(&segment->shape, &head.params) || segment->shard_pages < 1 ||
            segment->shard_pages > MAX_SHARD_PAGES)
            return fail_damaged();
    }
    return 0;
}

struct placement listing_segment(const struct listing *listing, uint64_t index)
{
    struct placement segment = listing->head;
    segment.id = listing->segments[index].id;
    segment.shard_pages = (uint32_t)listing->segments[index].shard_pages;
    segment.shape = listing->segments[index].shape;
    return segment;
}

int listing_find(const struct listing *listing, uint64_t id)
{
    int index = (int)listing->count - 1;
    while (index >= 0 && listing->segments[index].id != id)
        index--;
    return index;
}

struct shape_list listing_shapes(const struct listing *listing)
{
    struct shape_list list = {.kind = kind_of(&listing->head.params),
                              .params = listing->head.params,
                              .count = (unsigned)listing->count};
    for (unsigned i = 0; i < list.count; i++)
        list.shapes[i] = listing->segments[i].shape;
    return list;
}
