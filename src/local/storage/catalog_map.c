#include "local/storage/catalog_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/error.h"

enum {
    MANY_HANDLES = 32
};

static atomic_size_t handles;
static _Atomic uint64_t wanted; /* the checksum of a directory's path */
static _Atomic(struct catalog_map *) kept;

static uint64_t sum_of(const char *directory)
{
    return checksum(directory, strlen(directory));
}

void catalog_map_release(struct catalog_map *map)
{
    if (!map || atomic_fetch_sub(&map->holders, 1) > 1)
        return;
    sys_unmap(map->bytes, map->size);
    free(map);
}

static void let_go_if_few(void)
{
    if (handles <= MANY_HANDLES && kept)
        catalog_map_release(atomic_exchange(&kept, NULL));
}

static int map_anew(const struct file *file, const struct file_state *state, dev_t device,
                    struct catalog_map **map)
{
    struct catalog_map *made = malloc(sizeof *made);
    if (!made)
        return fail_memory();
    *made = (struct catalog_map){NULL, state->size, device, file_identity(state), 1};
    int code = sys_map(file, state->size, false, &made->bytes);
    if (code)
        free(made);
    else
        *map = made;
    return code;
}

/* The kept one is taken out for an instant, so that no lock is needed. */
int catalog_map_open(const char *directory, const struct file *file, const struct file_state *state,
                     struct catalog_map **map)
{
    struct stat status;
    *map = NULL;
    if (handles <= MANY_HANDLES || wanted != sum_of(directory))
        return map_anew(file, state, 0, map);
    int code = sys_stat_file(file, &status);
    if (code)
        return code;
    struct catalog_map *found = atomic_exchange(&kept, NULL);
    if (found && found->device == status.st_dev && found->identity == file_identity(state) &&
        found->size == state->size) {
        *map = found;
    } else {
        catalog_map_release(found);
        if ((code = map_anew(file, state, status.st_dev, map)))
            return code;
    }
    atomic_fetch_add(&(*map)->holders, 1);
    catalog_map_release(atomic_exchange(&kept, *map));
    let_go_if_few();
    return 0;
}

void catalog_map_count_handle(const char *directory)
{
    handles++;
    wanted = sum_of(directory);
}

void catalog_map_count_close(void)
{
    handles--;
    let_go_if_few();
}
