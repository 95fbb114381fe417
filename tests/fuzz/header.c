/* The input is a segment's header. Repair places the file by its label, and then it is used. */
#include <unistd.h>

#include "format/header.h"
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
    write_file(path.text, &header, sizeof header);
    uint64_t pages = header.fixed.shape.geometry.pages % MOST_PAGES;
    if (truncate(path.text, (off_t)(pages + 1) * PAGE_BYTES))
        abort();
    (void)evb_repair(store, NULL, NULL);
    exercise(store);
    return 0;
}
