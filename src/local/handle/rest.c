#include "local/handle/rest.h"

#include <stdlib.h>
#include <string.h>

static const shared_word never = 1;
struct view no_view = {.revision_at = &never, .kind = &fixed_kind, .holders = 1};

struct rest *rest_from_view(const struct view *view)
{
    unsigned count = view->list.count;
    size_t name_size = strlen(view->entry.name) + 1;
    struct rest *rest = malloc(sizeof *rest + count * sizeof *rest->identities + name_size);
    if (!rest)
        return NULL;
    *rest = (struct rest){view->revision, view->deadline_ms, .writing = view->writing};
    memcpy(rest->entry, &view->entry, sizeof rest->entry);
    for (unsigned i = 0; i < count; i++)
        rest->identities[i] = view->segments[i]->identity;
    rest->name = memcpy(rest->identities + count, view->entry.name, name_size);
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

bool files_replaced_since(const struct rest *rest, const struct view *view)
{
    struct entry then = entry_from_rest(rest);
    const struct segment_range *now = &view->entry.files;
    if (now->id != then.files.id)
        return view->entry.generation < then.generation;
    bool replaced = now->first < then.files.first || now->last < then.files.last;
    for (uint64_t i = now->first; !replaced && i <= then.files.last; i++)
        replaced =
            view->segments[i - now->first]->identity != rest->identities[i - then.files.first];
    return replaced;
}

struct view *view_from_rest(const struct rest *rest, const char *directory, unsigned flags)
{
    struct entry entry = entry_from_rest(rest);
    struct catalog unopened = {.directory = directory};
    struct view *view = NULL;
    /* An allow-list is in the catalog, which also tells damage from a change. */
    if (entry.allowed || view_load(&unopened, &entry, flags, NULL, &view))
        return NULL;
    if (view->revision == rest->revision && !files_replaced_since(rest, view)) {
        view->writing = rest->writing;
        return view;
    }
    view_release(view);
    return NULL;
}
