/* A filter's entry in the catalog. */
#ifndef EVB_ENTRY_H
#define EVB_ENTRY_H

#include "local/storage/catalog.h"

enum {
    MAX_ALIASES = 8
};

/* Not an error: the filter has other files than the caller knew, so the caller must look again. */
enum {
    SWAPPED = -1
};

/* Real boots are odd numbers. */
enum {
    NO_WRITER = 0,
    UNKNOWN_BOOT = 2
};

/* Stored as it is, up to the end of the mark's text. */
struct entry {
    struct segment_range files;
    uint64_t lineage;              /* what handles follow; it outlives a swap of the files */
    uint64_t aliases[MAX_ALIASES]; /* lineages of the filters that were renamed onto this one */
    uint64_t generation;           /* the commit that last changed what handles see */
    uint64_t allowed;
    uint64_t writer_boot; /* in which there may be adds that are not on disk */
    struct params params;
    uint8_t unclean;
    uint8_t sync_failed;
    uint8_t has_mark;
    uint8_t unused;
    uint32_t allow_file; /* the number of the file that has most of its allow-list, or 0 */
    char mark[EVB_MAX_MARK + 1];
    char name[EVB_MAX_NAME + 1];
    uint64_t deadline_ms; /* 0 for none. It is read with the entry, from a record of its own. */
};

_Static_assert(offsetof(struct entry, mark) == 168, "file format");

/* For a filter that is new, with nothing in it that came from another. */
void entry_init(struct entry *entry, const char *name, struct segment_range files,
                const struct params *params);
void entry_set_mark(struct entry *entry, const char *mark);
bool entry_valid(const struct entry *entry);

/* A later release's filter can be listed, dropped and replaced, and is otherwise left alone. */
bool entry_known(const struct entry *entry);
int require_known(const struct entry *entry);
unsigned entry_version(const struct entry *entry); /* the oldest catalog that can hold it */

/* 0 or EVB_NOT_FOUND. */
int entry_get(const struct catalog *catalog, const char *name, struct entry *entry);
/* What has become of `known`, under whatever name. 0, EVB_DROPPED or EVB_NEWER_FORMAT. */
int entry_follow(const struct catalog *catalog, const struct entry *known, struct entry *entry);
/* The same, but only under its name, so it never reads every entry. */
int entry_follow_in_place(const struct catalog *catalog, const struct entry *known,
                          struct entry *entry);
/* entry_follow(), or SWAPPED. */
int entry_follow_files(const struct catalog *catalog, const struct entry *known,
                       struct entry *entry);
int entry_put(struct catalog *catalog, const struct entry *entry);
int entry_delete(struct catalog *catalog, const char *name);

/* Visits each in order of their names, without its deadline, until a result is not 0. */
typedef int entry_fn(void *context, const struct entry *entry);
int entry_each(const struct catalog *catalog, entry_fn *visit, void *context);

/* All of them, in order of their names. Free `*entries`. */
int entry_all(const struct catalog *catalog, struct entry **entries, size_t *count);

/* The same, without the lock if it can. Leaves the catalog closed. */
int read_all_entries(struct catalog *catalog, const char *directory, struct entry **entries,
                     size_t *count);

#endif
