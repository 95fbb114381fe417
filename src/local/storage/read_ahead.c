#include "local/storage/read_ahead.h"

enum {
    STEP = 32,
    WINDOW = 4 * STEP
};

static void ask_for_headers(const char *directory, struct segment_range files)
{
    for (uint64_t i = 0; i <= files.last - files.first; i++) {
        struct path path = segment_path(directory, files.id, files.first + i, SEGMENT_SUFFIX);
        struct file file;
        if (sys_open_quietly(&file, path, O_RDONLY))
            return;
        sys_read_soon(&file, 0, sizeof(struct header));
        sys_close(&file.fd);
    }
}

void read_ahead_at(struct read_ahead *ahead, size_t index)
{
    if (index % STEP)
        return;
    uint64_t before = ahead->blocks_read;
    ahead->blocks_read = sys_blocks_read();
    if (!index || ahead->blocks_read == before)
        return;
    if (ahead->asked < index)
        ahead->asked = index;
    for (; ahead->asked < index + WINDOW && ahead->asked < ahead->count; ahead->asked++)
        if (entry_known(&ahead->entries[ahead->asked]))
            ask_for_headers(ahead->directory, ahead->entries[ahead->asked].files);
}
