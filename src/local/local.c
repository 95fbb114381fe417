/* The local back end's store, and its table of functions. */

#include <stdlib.h>

#include "local/admin/admin.h"
#include "local/handle/sync.h"
#include "local/keys/keys.h"

static const struct backend local_backend = {
    .description = "a local store",
    .store_close = totals_close,
    .facts = local_facts,
    .create = local_create,
    .open = filter_open,
    .list = local_list,
    .list_names = local_list_names,
    .totals = local_totals,
    .store_sync = local_store_sync,
    .drop = local_drop,
    .clear = local_clear,
    .grow = local_grow,
    .rename = local_rename,
    .set_deadline = local_set_deadline,
    .drop_due = local_drop_due,
    .import = local_import,
    .import_from = local_import_from,
    .mirror = local_mirror,
    .verify = local_verify,
    .repair = local_repair,
    .builder_open = local_builder_open,
    .builder_add = local_builder_add,
    .builder_finish = local_builder_finish,
    .builder_close = local_builder_close,
    .close = filter_close,
    .rest = filter_rest,
    .begin_adds = filter_begin_adds,
    .guard_growth = filter_guard_growth,
    .add = local_add,
    .check = local_check,
    .add_many = local_add_many,
    .add_if_absent = local_add_if_absent,
    .add_many_shared = local_add_many_shared,
    .add_if_absent_shared = local_add_if_absent_shared,
    .key_counts = local_key_counts,
    .check_many = local_check_many,
    .remove_many = local_remove_many,
    .count = filter_count,
    .room = filter_room,
    .read_entry = filter_read_entry,
    .describe = filter_describe,
    .warm = filter_warm,
    .allow_add = local_allow_add,
    .allow_remove = local_allow_remove,
    .allow_list = local_allow_list,
    .sync = filter_sync,
    .export = local_export,
    .merge = local_merge,
    .loader_open = local_loader_open,
    .loader_add = local_loader_add,
    .loader_flush = local_loader_flush,
    .loader_free = local_loader_free,
};

int local_store_open(const char *directory, evb_store **store)
{
    if (!directory[0])
        return fail(EVB_INVALID, "the store's location is empty");
    struct path path;
    struct stat status;
    int code = sys_absolute_path(directory, &path);
    if (code)
        return code;
    if (sys_stat(path.text, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(EVB_INVALID, "%s is a file, and a store is a directory", path.text);
    void *state = NULL;
    if (!(code = totals_open(&state)) &&
        (code = store_new(&local_backend, path.text, state, store)))
        free(state);
    return code;
}
