/* Describing every filter of a store. */
#include <stdlib.h>
#include <string.h>

#include "backend/info.h"
#include "base/error.h"
#include "local/admin/admin.h"
#include "local/handle/describe.h"

struct listed {
    evb_info *info;
    char *problem;
    int code;
};

static int describe_entry(const struct catalog *catalog, const struct entry *entry,
                          struct listed *listed)
{
    struct view *view = NULL;
    listed->code = view_load(
        catalog, entry, EVB_OPEN_READ_ONLY | OPEN_HEADER_ONLY | OPEN_WITHOUT_ALLOWED, NULL, &view);
    if (!listed->code)
        listed->code = view_describe(view, catalog->directory, 0, sys_now_ms(), &listed->info);
    view_release(view);
    return listed->code && !(listed->problem = strdup(last_error())) ? fail_memory() : 0;
}

/* Everything is read before the first visit, which may call the library or take its time. */
int local_list(evb_store *store, evb_list_fn *visit, void *context)
{
    struct catalog catalog;
    struct entry *entries = NULL;
    size_t count = 0;
    int code = catalog_read(&catalog, store->location);
    if (!code)
        code = entry_all(&catalog, &entries, &count);
    struct listed *all = code ? NULL : calloc(count + 1, sizeof *all);
    if (!code && !all)
        code = fail_memory();
    for (size_t i = 0; !code && i < count; i++)
        code = describe_entry(&catalog, &entries[i], &all[i]);
    catalog_close(&catalog);
    for (size_t i = 0; !code && i < count; i++)
        code = visit(context, entries[i].name, all[i].info, all[i].problem);
    for (size_t i = count; all && i-- > 0;) {
        if (!code && all[i].code)
            code = in_filter(fail(all[i].code, "%s", all[i].problem), entries[i].name);
        info_free(all[i].info);
        free(all[i].problem);
    }
    free(all);
    free(entries);
    return code;
}
