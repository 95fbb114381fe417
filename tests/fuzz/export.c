/* The input is an export. It is imported as it is, and again with its checksums put right. */
#include <unistd.h>

#include "format/export_format.h"
#include "format/header.h"
#include "layout/sealed_pages.h"
#include "target.h"

static void seal_export(uint8_t *bytes, size_t size)
{
    struct export_head head;
    struct export_segment segment;
    if (size < sizeof head + sizeof head.checksum)
        return;
    seal(bytes, offsetof(struct export_head, checksum));
    memcpy(&head, bytes, sizeof head);
    size_t at = sizeof head + head.mark_bytes;
    for (uint32_t i = 0; i < head.segments && at + sizeof segment <= size; i++) {
        seal(bytes + at, offsetof(struct export_segment, checksum));
        memcpy(&segment, bytes + at, sizeof segment);
        uint64_t pages = segment.shape.geometry.pages % size;
        at += sizeof segment + pages * PAGE_BYTES;
        const struct layout *layout = layout_of(&segment.shape.geometry);
        if (layout && layout->sealed && pages > 1 && at <= size)
            seal(bytes + at - PAGE_BYTES, PAGE_BYTES - sizeof segment.checksum);
        at += sizeof(struct export_tail);
        if (layout && layout->tags == DEADLINES)
            at += TALLIES * sizeof(uint64_t);
    }
    seal(bytes, size - sizeof head.checksum);
}

static void import(evb_store *store, const uint8_t *bytes, size_t size)
{
    int fd = open_bytes(bytes, size);
    (void)evb_import(store, "imported", fd, EVB_REPLACE);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    evb_store *store = fresh_store(false);
    import(store, data, size);
    uint8_t *sealed = malloc(size + 1);
    seal_export(memcpy(sealed, data, size), size);
    import(store, sealed, size);
    free(sealed);
    exercise(store);
    return 0;
}
