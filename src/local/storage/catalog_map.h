/*
 * Read-only maps of catalogs. Mapping one, and faulting its pages in, is most of the work of
 * opening a filter in a large store. So a process with many handles keeps the map for the store of
 * its last.
 */
#ifndef EVB_CATALOG_MAP_H
#define EVB_CATALOG_MAP_H

#include <stdatomic.h>

#include "base/sys.h"

struct catalog_map {
    void *bytes;
    uint64_t size;
    dev_t device;
    uint64_t identity; /* overlayfs gives the inode number alone to the copy that it writes */
    atomic_uint holders;
};

/* The file is not empty. */
int catalog_map_open(const char *directory, const struct file *file, const struct file_state *state,
                     struct catalog_map **map);
void catalog_map_release(struct catalog_map *map); /* NULL is ignored */

void catalog_map_count_handle(const char *directory);
void catalog_map_count_close(void);

#endif
