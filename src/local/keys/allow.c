#include "local/keys/allow.h"

#include <string.h>

#include "local/storage/change.h"

typedef int edit_fn(struct catalog *catalog, struct entry *entry, evb_key key, bool *changed);

static int edit(const char *directory, const struct view *view, edit_fn *apply, const evb_key *keys,
                size_t count, bool *changed)
{
    size_t bytes = 0;
    for (size_t i = 0; apply == allowed_put && i < count; i++)
        bytes += keys[i].size;
    struct catalog catalog;
    struct entry before;
    int code = catalog_write(&catalog, directory, allowed_growth(count, bytes));
    if (!code)
        code = entry_follow_files(&catalog, &view->entry, &before);
    struct entry after = code ? view->entry : before;
    bool unwanted = false;
    for (size_t i = 0; !code && i < count; i++)
        code = apply(&catalog, &after, keys[i], changed ? &changed[i] : &unwanted);
    if (!code && after.allowed != before.allowed)
        code = change_commit(&catalog, (struct change){.before = &before, .after = &after});
    catalog_close(&catalog);
    if (code && changed)
        memset(changed, 0, count);
    return code;
}

int allow_take_off(const char *directory, const struct view *view, const evb_key *keys,
                   size_t count, bool *changed)
{
    return edit(directory, view, allowed_delete, keys, count, changed);
}

static int edit_filter(evb_filter *handle, edit_fn *apply, const evb_key *keys, size_t count,
                       bool *changed)
{
    int code = 0;
    struct filter *filter = local(handle);
    do {
        struct view *view = NULL;
        code = filter_snapshot(filter, OPEN_WITHOUT_ALLOWED, &view);
        if (!code)
            code = edit(filter->directory, view, apply, keys, count, changed);
        view_release(view);
    } while (code == SWAPPED);
    return filter_failure(filter, code);
}

int local_allow_add(evb_filter *filter, const evb_key *keys, size_t count, bool *changed)
{
    return edit_filter(filter, allowed_put, keys, count, changed);
}

int local_allow_remove(evb_filter *filter, const evb_key *keys, size_t count, bool *changed)
{
    return edit_filter(filter, allowed_delete, keys, count, changed);
}

int local_allow_list(evb_filter *filter, evb_key_fn *visit, void *context)
{
    struct view *view = NULL;
    int code = filter_failure(local(filter), filter_hold(local(filter), false, &view));
    for (size_t at = 0; !code && at < view->allowed.keys.size;) {
        evb_key key = keylist_next(&view->allowed.keys, &at);
        code = visit(context, key.data, key.size);
    }
    view_release(view);
    return code;
}
