#include "local/storage/dir_scan.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static int note_file(void *context, const char *name)
{
    struct dir_scan *scan = context;
    struct segment_file file;
    if (!parse_segment_name(name, scan->suffix, &file.id, &file.ordinal))
        return 0;
    if (scan->count == scan->room) {
        scan->room = 2 * scan->room + 64;
        struct segment_file *files = realloc(scan->files, scan->room * sizeof file);
        if (!files)
            return fail_memory();
        scan->files = files;
    }
    scan->files[scan->count++] = file;
    return 0;
}

/* Entries, files and ids all start with the id. */
static int compare_ids(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static int compare_files(const void *first, const void *second)
{
    const struct segment_file *a = first;
    const struct segment_file *b = second;
    return a->id != b->id ? compare_ids(a, b) : compare_ids(&a->ordinal, &b->ordinal);
}

int scan_directory(struct dir_scan *scan, const char *directory, const char *suffix)
{
    *scan = (struct dir_scan){.suffix = suffix};
    int code = sys_list_directory(directory, note_file, scan);
    if (scan->count)
        qsort(scan->files, scan->count, sizeof *scan->files, compare_files);
    return code;
}

int read_file_header(const char *directory, struct segment_file file, struct header *header)
{
    struct file opened;
    struct path path = segment_path(directory, file.id, file.ordinal, SEGMENT_SUFFIX);
    memset(header, 0, sizeof *header);
    int code = sys_open(&opened, path, O_RDONLY);
    if (!code)
        code = header_read(&opened, file.id, file.ordinal, header);
    sys_close(&opened.fd);
    return code;
}

bool known_as_garbage(const struct catalog *catalog, uint64_t id, uint64_t generation)
{
    const struct history *history = &catalog->store.history;
    return id == catalog->store.garbage.id ||
           (!history->home && generation && generation <= history_commits(history));
}

bool labels_damaged(const struct header *header)
{
    return (header->labels[0].sequence || header->labels[1].sequence) && !header_label(header);
}

void sort_by_id(struct entry *entries, size_t count)
{
    if (count)
        qsort(entries, count, sizeof *entries, compare_ids);
}

struct entry *find_by_id(const struct entry *entries, size_t count, uint64_t id)
{
    return count ? bsearch(&id, entries, count, sizeof *entries, compare_ids) : NULL;
}
