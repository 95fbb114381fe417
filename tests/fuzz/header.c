/*
 * The input is a segment's header, and then the levels' sizes if it is static. Repair places the
 * file by its label, and then it is used.
 */
#include "format/header.h"
#include "layout/static.h"
#include "target.h"

enum {
    MOST_PAGES = 16
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct header header = {0};
    memcpy(&header, data, size < sizeof header ? size : sizeof header);
    if (size % 2 == 0) {
        seal((uint8_t *)&header.fixed, offsetof(struct fixed_header, checksum));
        seal((uint8_t *)&header.labels[0], offsetof(struct label, checksum));
        seal((uint8_t *)&header.labels[1], offsetof(struct label, checksum));
    }
    evb_store *store = fresh_store(false);
    struct path path = segment_path(STORE, header.fixed.id, header.fixed.ordinal, SEGMENT_SUFFIX);
    uint64_t pages = header.fixed.shape.geometry.pages % MOST_PAGES;
    uint8_t *file = calloc(pages + 1, PAGE_BYTES);
    if (!file)
        abort();
    memcpy(file, &header, sizeof header);
    if (header.fixed.shape.geometry.layout == LAYOUT_STATIC && pages > 1 && size > PAGE_BYTES) {
        uint8_t *directory = file + pages * PAGE_BYTES;
        memcpy(directory, data + PAGE_BYTES, (size - PAGE_BYTES) % PAGE_BYTES);
        seal(directory, offsetof(struct level_directory, checksum));
    }
    write_file(path.text, file, (pages + 1) * PAGE_BYTES);
    free(file);
    (void)evb_repair(store, NULL, NULL);
    exercise(store);
    return 0;
}
