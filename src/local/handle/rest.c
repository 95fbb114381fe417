#include "local/handle/rest.h"

#include <stdlib.h>
#include <string.h>

static const shared_word never = 1;
struct view no_view = {.revision_at = &never, .kind = &fixed_kind, .holders = 1};

static uint64_t identities_of(const struct view *view)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < view->list.count; i++)
        sum += view->segments[i]->identity;
    return sum;
}

struct rest *rest_from_view(const struct view *view)
{
    size_t name_size = strlen(view->entry.name) + 1;
    struct rest *rest = malloc(sizeof *rest + name_size);
    if (!rest)
        return NULL;
    *rest = (struct rest){view->revision, identities_of(view), view->deadline_ms,
                          .writing = view->writing};
    memcpy(rest->entry, &view->entry, sizeof rest->entry);
    memcpy(rest->name, view->entry.name, name_size);
    return rest;
}

struct entry entry_from_rest(const struct rest *rest)
{
    struct entry entry = {.deadline_ms = rest->deadline_ms};
    memcpy(&entry, rest->entry, sizeof rest->entry);
    memcpy(entry.name, rest->name, strlen(rest->name) + 1);
    entry.has_mark = false;
    return entry;
}

int view_from_rest(const struct rest *rest, const char *directory, unsigned flags,
                   struct view **view)
{
    struct entry entry = entry_from_rest(rest);
    struct catalog unopened = {.directory = directory};
    /* An allow-list is in the catalog, which also tells damage from a change. */
    if (view_load(&unopened, &entry, flags | OPEN_WITHOUT_ALLOWED, NULL, view))
        return 0;
    bool same_files = identities_of(*view) == rest->identities;
    if (same_files && (*view)->revision == rest->revision && !entry.allowed) {
        (*view)->writing = rest->writing;
        return 0;
    }
    view_release(*view);
    *view = NULL;
    return same_files ? 0 : fail_files_replaced();
}
