/* Describing every filter of a store. */
#include <stdlib.h>
#include <string.h>

#include "backend/info.h"
#include "local/admin/admin.h"
#include "local/handle/due.h"
#include "local/storage/read_ahead.h"

struct listed {
    evb_info *info;
    char *problem;
    int code;
};

/* From the entry that was listed, unless the filter has changed since. */
static int describe_entry(const struct catalog *closed, const struct entry *entry,
                          uint64_t began_ms, struct listed *listed)
{
    const unsigned flags = EVB_OPEN_READ_ONLY | OPEN_HEADER_ONLY | OPEN_WITHOUT_ALLOWED;
    struct view *view = NULL;
    uint64_t now_ms = sys_now_ms();
    listed->code = view_load(closed, entry, flags, NULL, &view);
    if (listed->code)
        listed->code = view_open(closed->directory, entry->name, flags | OPEN_ANY_REVISION, &view);
    else if (past_deadline(entry, began_ms))
        listed->code = fail_due(closed->directory);
    if (!listed->code)
        listed->code = view_describe(view, closed->directory, 0, now_ms, &listed->info);
    view_release(view);
    return listed->code && !(listed->problem = strdup(last_error())) ? fail_memory() : 0;
}

/* Everything is read before the first visit, which may call the library or take its time. */
int local_list(evb_store *store, evb_list_fn *visit, void *context)
{
    struct catalog catalog;
    struct entry *entries = NULL;
    size_t count = 0;
    uint64_t began_ms = sys_now_ms(); /* a deadline that passes later may have been moved */
    int code = read_all_entries(&catalog, store->location, &entries, &count);
    struct listed *all = code ? NULL : calloc(count + 1, sizeof *all);
    if (!code && !all)
        code = fail_memory();
    struct read_ahead ahead = {.directory = store->location, .entries = entries, .count = count};
    for (size_t i = 0; !code && i < count; i++) {
        read_ahead_at(&ahead, i);
        code = describe_entry(&catalog, &entries[i], began_ms, &all[i]);
    }
    for (size_t i = 0; !code && i < count; i++)
        if (all[i].code != EVB_NOT_FOUND)
            code = visit(context, entries[i].name, all[i].info, all[i].problem);
    for (size_t i = count; all && i-- > 0;) {
        if (!code && all[i].code && all[i].code != EVB_NOT_FOUND)
            code = in_filter(fail(all[i].code, "%s", all[i].problem), entries[i].name);
        info_free(all[i].info);
        free(all[i].problem);
    }
    free(all);
    free(entries);
    return code;
}
