/* The segment files that are in a store's directory, whatever its catalog says. */
#ifndef EVB_DIR_SCAN_H
#define EVB_DIR_SCAN_H

#include "local/storage/entry.h"

struct segment_file {
    uint64_t id;
    uint64_t ordinal;
};

/* In order of id, then ordinal. Free `files`, whatever the result. */
struct dir_scan {
    struct segment_file *files;
    size_t count;
    size_t room;
    const char *suffix;
};

int scan_directory(struct dir_scan *scan, const char *directory, const char *suffix);
int read_file_header(const char *directory, struct segment_file file, struct header *header);
/*
 * Whether a catalog that has no entry for this id is known to have given it up. A mirror pass may
 * give up many at once, so a copy has no record of which.
 */
bool known_as_garbage(const struct catalog *catalog, uint64_t id, uint64_t generation);
/* Labels were written, and neither copy is whole. */
bool labels_damaged(const struct header *header);

/* Entries in order of their ids, to tell whose a file is. */
void sort_by_id(struct entry *entries, size_t count);
struct entry *find_by_id(const struct entry *entries, size_t count, uint64_t id);

static inline bool entry_owns(const struct entry *entry, struct segment_file file)
{
    return entry && file.ordinal >= entry->files.first && file.ordinal <= entry->files.last;
}

static inline struct segment_range range_of(struct segment_file file)
{
    return (struct segment_range){file.id, file.ordinal, file.ordinal};
}

#endif
