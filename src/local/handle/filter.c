#include "local/handle/filter.h"

#include <stdlib.h>
#include <string.h>

#include "local/handle/due.h"
#include "local/handle/health.h"
#include "local/handle/rest.h"

/* Finds the filter by its name or, if it is `known`, by what has become of it. */
struct lookup {
    const char *directory;
    const char *name;
    const struct view *known;
    unsigned flags;
    const struct presence *writer; /* optional, to be shown */
};

static int find_entry(const struct catalog *catalog, const struct lookup *lookup,
                      struct entry *entry)
{
    if (!lookup->known)
        return entry_get(catalog, lookup->name, entry);
    return (lookup->flags & EVB_OPEN_BY_NAME ? entry_follow_in_place
                                             : entry_follow)(catalog, &lookup->known->entry, entry);
}

/* A writer shows itself before the catalog is confirmed, so whoever closes last cannot miss it. */
static int find_view(struct lookup lookup, struct view **view)
{
    struct catalog catalog;
    struct entry entry = {0};
    unsigned tries = 0;
    int code = 0;
    bool due = false;
    *view = NULL;
    do {
        view_release(*view);
        *view = NULL;
        code = catalog_peek(&catalog, lookup.directory, tries);
        if (!code)
            code = find_entry(&catalog, &lookup, &entry);
        if (!code && lookup.writer)
            code = presence_show(lookup.writer, entry.files.id);
        if (!code)
            code = view_load(&catalog, &entry, lookup.flags, lookup.known, view);
        due = !code && !lookup.known && entry.deadline_ms && past_deadline(&entry, sys_now_ms());
    } while (!catalog_confirm(&catalog, code, lookup.flags & OPEN_ANY_REVISION ? 0 : entry.files.id,
                              &tries));
    return due ? fail_due(lookup.directory) : code;
}

int view_open(const char *directory, const char *name, unsigned flags, struct view **view)
{
    int code = find_view((struct lookup){directory, name, NULL, flags, NULL}, view);
    return !code && flags & EVB_OPEN_CLEAN ? require_clean(*view) : code;
}

int view_follow(const char *directory, const struct entry *known, unsigned flags,
                struct view **view)
{
    struct view *empty = NULL;
    *view = NULL;
    int code = view_new(known, &empty);
    if (!code)
        code = find_view((struct lookup){directory, NULL, empty, flags, NULL}, view);
    view_release(empty);
    return code;
}

int filter_open(evb_store *store, const char *name, unsigned flags, evb_filter **filter)
{
    size_t length = strlen(store->location) + 1;
    struct filter *made = thread_state() ? calloc(1, sizeof *made + length) : NULL;
    if (!made)
        return fail_memory();
    made->flags = flags;
    memcpy(made->directory, store->location, length);
    struct view *view = NULL;
    made->presence.own_fd = -1;
    uint64_t before = presence_moment();
    int code = view_open(made->directory, name, flags, &view);
    if (!code && !(flags & EVB_OPEN_READ_ONLY))
        code = presence_open(&made->presence, made->directory, !(flags & EVB_OPEN_NO_SYNC));
    if (code) {
        view_release(view);
        free(made);
        return in_filter(code, name);
    }
    view->writing = presence_shown_since(&made->presence, before) && writer_recorded(view);
    atomic_init(&made->view, view);
    atomic_init(&made->was_simple, view->simple);
    atomic_init(&made->was_dynamic, kind_is_dynamic(view->kind));
    atomic_init(&made->may_have_added, view->writing);
    catalog_map_count_handle(made->directory);
    *filter = &made->base;
    return 0;
}

/* The handle's view, current or not. */
static int hold_any(struct filter *filter, struct view **view)
{
    struct thread *thread = thread_state();
    if (!thread)
        return fail_memory();
    *view = pin(thread, &filter->view);
    view_hold(*view);
    unpin(thread);
    return 0;
}

int filter_failure(struct filter *filter, int code)
{
    struct view *view = NULL;
    if (code && hold_any(filter, &view) == 0)
        (void)in_filter(code, view == &no_view ? filter->rest->name : view->entry.name);
    view_release(view);
    return code;
}

static int load(struct filter *filter, const struct view *old, unsigned more_flags, bool writing,
                struct view **view)
{
    if (!old->list.count)
        return fail(EVB_DROPPED, "it was dropped while it was open");
    return find_view((struct lookup){filter->directory, NULL, old, filter->flags | more_flags,
                                     writing ? &filter->presence : NULL},
                     view);
}

static int load_for_writing(struct filter *filter, const struct view *old, struct view **view)
{
    for (;;) {
        int code = load(filter, old, 0, true, view);
        if (code)
            return code;
        code = begin_writing(filter->directory, *view);
        if (!code && (*view)->writing)
            return 0;
        view_release(*view);
        *view = NULL;
        if (code)
            return code;
    }
}

/* A thread that has given up on the gate may have got there first. */
static void install(struct filter *filter, struct view *old, struct view *fresh)
{
    uint64_t id = fresh->entry.files.id;
    filter->was_simple = fresh->simple;
    filter->was_dynamic = kind_is_dynamic(fresh->kind);
    if (fresh->writing)
        filter->may_have_added = true;
    struct view *expected = old;
    if (!atomic_compare_exchange_strong(&filter->view, &expected, fresh)) {
        view_release(fresh);
        return;
    }
    uint64_t old_id =
        old == &no_view ? entry_from_rest(filter->rest).files.id : old->entry.files.id;
    if (old_id != id)
        presence_hide(&filter->presence, old_id);
    if (old != &no_view)
        wait_until_unpinned(old);
    atomic_fetch_sub(&old->holders, 1); /* not the last: the caller holds it too */
}

int filter_rest(evb_filter *handle)
{
    struct filter *filter = local(handle);
    struct view *view = filter->view;
    if (!view->list.count) /* it is at rest, or dropped */
        return 0;
    struct rest *rest = rest_from_view(view);
    if (!rest)
        return filter_failure(filter, fail_memory());
    free(filter->rest);
    filter->rest = rest;
    view_hold(&no_view);
    filter->view = &no_view;
    view_release(view);
    return 0;
}

/* A handle that has added nothing has lost nothing, so it takes the files that an open would. */
static int wake(struct filter *filter)
{
    struct view *fresh = view_from_rest(filter->rest, filter->directory, filter->flags);
    int code = 0;
    if (!fresh) {
        struct entry entry = entry_from_rest(filter->rest);
        code = view_follow(filter->directory, &entry, filter->flags, &fresh);
        if (code == EVB_DROPPED)
            (void)view_new(&entry, &fresh);
        if (!code && filter->may_have_added && files_replaced_since(filter->rest, fresh)) {
            view_release(fresh);
            return fail_files_replaced();
        }
    }
    if (fresh)
        install(filter, &no_view, fresh);
    return code;
}

static int reload(struct filter *filter, struct view *old, bool writing)
{
    if (old == &no_view)
        return wake(filter);
    struct view *fresh = NULL;
    int code =
        writing ? load_for_writing(filter, old, &fresh) : load(filter, old, 0, false, &fresh);
    if (code == EVB_DROPPED && old->list.count) /* gives the disk space back */
        (void)view_new(&old->entry, &fresh);
    if (fresh)
        install(filter, old, fresh);
    return code;
}

int filter_reload_and_enter(struct filter *filter, bool writing, struct view **view,
                            uint64_t *now_ms)
{
    struct thread *thread = thread_state();
    if (!thread)
        return fail_memory();
    for (;;) {
        struct view *found = pin(thread, &filter->view);
        if ((found->writing || !writing) && view_current_at(found, now_ms)) {
            *view = found;
            return 0;
        }
        view_hold(found);
        unpin(thread);
        bool entered = gate_enter(&filter->reloading);
        int code = atomic_load(&filter->view) == found ? reload(filter, found, writing) : 0;
        gate_leave(&filter->reloading, entered);
        view_release(found);
        if (code)
            return code;
    }
}

int filter_hold(struct filter *filter, bool writing, struct view **view)
{
    int code = filter_enter(filter, writing, view, &(uint64_t){0});
    if (!code) {
        view_hold(*view);
        filter_leave();
    }
    return code;
}

void filter_guard_growth(evb_filter *handle, evb_growth_fn *allows, void *context)
{
    local(handle)->guard = (struct growth_guard){allows, context};
}

static bool same_segments(const struct view *one, const struct view *other)
{
    bool same = one->list.count == other->list.count;
    for (unsigned i = 0; same && i < one->list.count; i++)
        same = one->segments[i] == other->segments[i];
    return same;
}

int filter_snapshot(struct filter *filter, unsigned more_flags, struct view **view)
{
    struct view *old = NULL;
    *view = NULL;
    int code = filter_hold(filter, false, &old);
    if (!code)
        code = load(filter, old, more_flags, false, view);
    if (!code && view_current(old) && !same_segments(old, *view)) {
        view_release(*view);
        *view = NULL;
        code = fail_files_replaced();
    }
    view_release(old);
    return code;
}
