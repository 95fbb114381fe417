#include "local/handle/failed_writes.h"

#include "local/storage/segment.h"

enum {
    NOTE_AT = offsetof(struct header, sync_failed)
};

void note_failed_write(const char *directory, struct segment_range files)
{
    struct file file = {.fd = -1};
    struct path path = segment_path(directory, files.id, files.last, SEGMENT_SUFFIX);
    if (!sys_open_quietly(&file, path, O_WRONLY))
        (void)sys_write_at(&file, &(uint64_t){1}, sizeof(uint64_t), NOTE_AT);
    sys_close(&file.fd);
}

int find_failed_write(const char *directory, struct segment_range files, bool *found)
{
    int code = 0;
    *found = false;
    for (uint64_t ordinal = files.first; !code && !*found && ordinal <= files.last; ordinal++) {
        struct file file;
        uint64_t noted = 0;
        code =
            sys_open(&file, segment_path(directory, files.id, ordinal, SEGMENT_SUFFIX), O_RDONLY);
        if (!code)
            code = sys_read_at(&file, &noted, sizeof noted, NOTE_AT);
        *found = !code && (noted || sys_write_failed(&file));
        sys_close(&file.fd);
    }
    if (*found)
        note_failed_write(directory, files);
    return code;
}
