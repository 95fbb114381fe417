/*
 * The LMDB file. Writers open it for one transaction at a time under flock(2) on the directory, as
 * LMDB's own locks fail between containers, across fork, and when a process opens a file twice.
 * Readers walk it themselves, and mostly take no lock.
 */
#ifndef EVB_CATALOG_H
#define EVB_CATALOG_H

#include <lmdb.h>

#include "base/lock.h"
#include "format/header.h"
#include "local/storage/catalog_check.h"
#include "local/storage/catalog_map.h"
#include "local/storage/history.h"
#include "local/storage/records.h"

#define CATALOG_FILE "catalog.mdb"
#define CATALOG_DRAFT "catalog.tmp"

/* The record about the store as a whole. Stored as it is, without the unused epochs. */
struct store_record {
    uint64_t version;    /* raised by the commit that first needs it, and never lowered */
    uint64_t file_bytes; /* the catalog is at least this long */
    struct segment_range
        garbage; /* files that a change gave up, and may not have lived to delete */
    struct history history;
};

enum {
    MAX_TRASH = 2 * MAX_SEGMENTS
};

/* Of the pages that a writer's transaction reaches. */
struct part_checks {
    size_t left; /* 0 once all of the image is checked */
    bool free_pages;
    uint64_t last[2]; /* checksums of the keys whose ways were checked last */
};

struct catalog {
    const char *directory;
    struct lock lock;
    struct path path;
    MDB_env *env;
    MDB_txn *txn; /* a writer's */
    struct catalog_map *map;
    struct catalog_image image;
    bool exists; /* else it reads as an empty one */
    bool unlocked;
    uint64_t commit; /* as catalog_last_commit() when it was opened */
    unsigned changes;
    uint64_t changed_last; /* an id */
    struct part_checks checks;
    MDB_dbi dbi;
    struct store_record store;
    uint64_t identity; /* of this file, which no copy of it shares */
    bool is_draft;
    bool for_mirror;
    /* Deleted files, held open: freeing a large one can take minutes, so it waits for unlock. */
    int trash[MAX_TRASH];
    unsigned trash_count;
};

/* Whether a mirror pass made its last commit. Any other commit ends that. */
static inline bool catalog_is_mirror(const struct catalog *catalog)
{
    return catalog->exists && !catalog->store.history.home;
}

/* Call catalog_close() after any of these three, whatever the result. */
int catalog_read(struct catalog *catalog, const char *directory);
/* `growth` is the size of the records to be added, if it may be large. */
int catalog_write(struct catalog *catalog, const char *directory, uint64_t growth);
int catalog_lock(struct catalog *catalog, const char *directory, bool exclusive);

/*
 * Reading without the lock, so that a stopped reader holds up nobody:
 *
 *     unsigned tries = 0;
 *     do code = catalog_peek(&catalog, directory, tries), and read;
 *     while (!catalog_confirm(&catalog, code, id, &tries));
 *
 * catalog_confirm() closes it, and tells whether what was read, or the failure, is good. With an id
 * that includes the revision of that filter. After a few tries catalog_peek() takes the lock.
 */
int catalog_peek(struct catalog *catalog, const char *directory, unsigned tries);
bool catalog_confirm(struct catalog *catalog, int code, uint64_t id, unsigned *tries);

/* Makes those who read this filter without the lock wait until the catalog is closed. */
int catalog_will_change(struct catalog *catalog, uint64_t id);
int catalog_will_change_all(struct catalog *catalog);

/* After catalog_lock(): a transaction, or a new empty catalog that its commit puts in place. */
int catalog_begin(struct catalog *catalog, uint64_t growth);
int catalog_begin_afresh(struct catalog *catalog, uint64_t growth);

/* Has the next writer check the catalog in full, even if it seems unchanged. */
void catalog_force_check(void);

/* Makes the directory and the catalog, if they are missing. */
int catalog_ensure(const char *directory);

/* EVB_BUSY if a mirror pass is writing the store. */
int catalog_require_idle(const struct catalog *catalog);
/* Allocates room for later commits, so that a filter can be dropped from a full disk. */
int catalog_reserve(struct catalog *catalog);
/* Keeps the lock. After a failure the change may or may not have been made. */
int catalog_commit(struct catalog *catalog);
void catalog_close(struct catalog *catalog);

#endif
