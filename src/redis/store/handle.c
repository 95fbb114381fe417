/*
 * A fixed filter's adds and checks never read the catalog. A drop, a rename or a replacement takes
 * the old shards away, so it first looks like damage; only then does the handle ask which it is.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "redis/net/pipeline.h"
#include "redis/store/admin.h"
#include "redis/store/backend.h"
#include "redis/store/bitfield.h"
#include "redis/store/segmented.h"

/* Earlier ones stay until the handle is closed, as other threads may be using them. */
struct known_filter {
    char name[EVB_MAX_NAME + 1];
    struct placement head;
    struct known_filter *earlier;
};

struct remote {
    evb_filter base;
    struct pool *pool;
    unsigned flags;
    _Atomic(struct known_filter *) current;
    _Atomic uint64_t room_left;
    atomic_bool dropped;
    atomic_bool unsynced;
};

/*
 * A call is tried until its result is not TRY:
 *
 *     int code = begin_call(filter, &call);
 *     while (code == TRY)
 *         code = retry_if_changed(&call, READS, the work);
 *     return end_call(&call, code);
 */
struct call {
    struct remote *remote;
    struct known_filter *known; /* as it began */
    struct redis_view view;
};

enum {
    TRY = -1
};

static int adopt(struct remote *remote, struct known_filter *earlier, const struct redis_view *view)
{
    struct known_filter *next = malloc(sizeof *next);
    if (!next)
        return fail_memory();
    *next = (struct known_filter){.head = view->entry.head, .earlier = earlier};
    memcpy(next->name, view->name, sizeof next->name);
    if (!atomic_compare_exchange_strong(&remote->current, &earlier, next))
        free(next);
    return 0;
}

static int begin_call(evb_filter *filter, struct call *call)
{
    struct remote *remote = call->remote = (struct remote *)filter;
    struct redis_view *view = &call->view; /* too large to clear for each call */
    call->known = remote->current;
    memcpy(view->name, call->known->name, sizeof view->name);
    view->entry = redis_entry_of(&call->known->head);
    view->now_ms = 0;
    view->client = NULL;
    int code = remote->dropped ? fail_dropped() : pool_borrow(remote->pool, &view->client);
    return code ? code : TRY;
}

static int retry_if_changed(struct call *call, enum effect effect, int code)
{
    if (code != EVB_DAMAGED)
        return code;
    code = redis_view_explain_damage(&call->view, effect != READS);
    return code ? code : TRY;
}

static int end_call(struct call *call, int code)
{
    const struct redis_view *view = &call->view;
    if (code == EVB_DROPPED)
        call->remote->dropped = true;
    if (view->entry.head.checksum != call->known->head.checksum ||
        strcmp(view->name, call->known->name) != 0)
        (void)adopt(call->remote, call->known, view); /* or the next call finds it again */
    return pool_return(call->remote->pool, view->client, in_filter(code, view->name));
}

int remote_open(evb_store *store, const char *name, unsigned flags, evb_filter **filter)
{
    struct remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return fail_memory();
    remote->pool = pool_share(store->state);
    remote->flags = flags;
    struct redis_view view;
    int code = redis_view_find(&view, remote->pool, name);
    if (!code && flags & EVB_OPEN_CLEAN && view.record.fields[FIELD_UNCLEAN].size)
        code = fail(EVB_UNCLEAN, "it is unclean: adds after its last sync may be missing; open it "
                                 "without requiring a clean filter, and " ADD_AGAIN);
    if (code || (code = adopt(remote, NULL, &view)))
        remote_close(&remote->base);
    else
        *filter = &remote->base;
    return in_filter(code, name);
}

int remote_close(evb_filter *filter)
{
    struct remote *remote = (struct remote *)filter;
    int code = 0;
    if (remote->unsynced && !(remote->flags & EVB_OPEN_NO_SYNC))
        code = remote_sync(filter, NULL, 0);
    for (struct known_filter *next = remote->current; next;) {
        struct known_filter *known = next;
        next = known->earlier;
        free(known);
    }
    pool_close(remote->pool);
    free(remote);
    return code == EVB_DROPPED ? 0 : code;
}

int remote_add_many(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    struct call call;
    const struct placement *head = &call.view.entry.head;
    uint64_t uncounted = 0; /* keys that were won before a rename came between */
    int code = begin_call(filter, &call);
    while (code == TRY && !is_segmented(head)) {
        uint64_t identity = placement_identity(head);
        code = retry_if_changed(
            &call, WRITES, bitfield_add(call.view.client, head, keys, count, is_new, &uncounted));
        if (placement_identity(head) != identity)
            uncounted = 0;
    }
    if (code == TRY)
        code = segmented_add(&call.view, keys, count, is_new, &call.remote->room_left);
    /* After a failure the caller has been told, and closing should not wait for it again. */
    call.remote->unsynced = !code;
    return end_call(&call, code);
}

int remote_check_many(evb_filter *filter, const evb_key *keys, size_t count, bool *present)
{
    struct call call;
    const struct placement *head = &call.view.entry.head;
    int code = begin_call(filter, &call);
    while (code == TRY && !is_segmented(head))
        code = retry_if_changed(&call, READS,
                                bitfield_check(call.view.client, head, keys, count, present));
    return end_call(&call, code == TRY ? segmented_check(&call.view, keys, count, present) : code);
}

int remote_count(evb_filter *filter, uint64_t *count, int64_t *room)
{
    struct call call;
    int code = begin_call(filter, &call);
    while (code == TRY)
        code = retry_if_changed(&call, READS, admin_count(&call.view, count, room));
    return end_call(&call, code);
}

int remote_describe(evb_filter *filter, unsigned flags, evb_info **info)
{
    struct call call;
    int code = begin_call(filter, &call);
    while (code == TRY)
        code = retry_if_changed(&call, READS, admin_describe(&call.view, flags, info));
    return end_call(&call, code);
}

int remote_sync(evb_filter *filter, const char *mark, unsigned flags)
{
    struct call call;
    int code = begin_call(filter, &call);
    call.remote->unsynced = false;
    while (code == TRY)
        code = retry_if_changed(&call, WRITES, admin_sync(&call.view, mark, flags));
    return end_call(&call, code);
}

int remote_export(evb_filter *filter, int fd)
{
    struct call call;
    bool started = false;
    int code = begin_call(filter, &call);
    while (code == TRY && !started)
        code = retry_if_changed(&call, READS, admin_export(&call.view, fd, &started));
    if (code != TRY)
        return end_call(&call, code);
    (void)end_call(&call, 0); /* the handle goes on, but what was written cannot be taken back */
    return in_filter(
        fail(EVB_DROPPED,
             "it was replaced or renamed, or a part expired, during the export; export it again"),
        call.view.name);
}
