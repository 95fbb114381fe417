/*
 * Adds and checks never read the catalog. A drop or a replacement deletes the old shards, so it
 * first looks like damage; only then does the handle ask the catalog which of the three it is.
 */
#include "redis/store/handle.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "redis/store/admin.h"
#include "redis/store/bitfield.h"
#include "redis/store/shards.h"

/* Earlier ones stay until the handle is closed, as other threads may be using them. */
struct known_placement {
    struct placement placement;
    struct known_placement *earlier;
};

struct remote {
    evb_filter base;
    struct pool *pool;
    char name[EVB_MAX_NAME + 1];
    unsigned flags;
    _Atomic(struct known_placement *) current;
    atomic_bool dropped;
    atomic_bool unsynced;
};

/* The arguments of any one call. */
struct call {
    const char *name;
    const evb_key *keys;
    size_t count;
    bool *answers;
    unsigned flags;
    const char *mark;
    int fd;
    bool cannot_restart;
    uint64_t *counted;
    int64_t *room;
    evb_info **info;
};

typedef int operation(struct client *client, const struct placement *placement, struct call *call);

static int adopt(struct remote *remote, struct known_placement *earlier,
                 const struct placement *placement)
{
    struct known_placement *next = malloc(sizeof *next);
    if (!next)
        return fail_memory();
    *next = (struct known_placement){*placement, earlier};
    if (!atomic_compare_exchange_strong(&remote->current, &earlier, next))
        free(next);
    return 0;
}

static int fail_dropped(void)
{
    return fail(EVB_DROPPED, "it was dropped, or the server was flushed");
}

/* After EVB_DAMAGED: 0 if the filter was replaced and the handle has moved on, else the truth. */
static int follow(struct remote *remote, struct client *client, struct known_placement *used,
                  bool wrote)
{
    struct saved_error damage = save_error(EVB_DAMAGED);
    struct record record;
    struct placement now;
    int code = registry_find(client, remote->name, &record, &now);
    if (code == EVB_UNAVAILABLE || (!code && now.id == used->placement.id))
        return restore_error(&damage);
    if (code && code != EVB_NOT_FOUND)
        return code;
    /* Our writes made deleted shards anew, and nobody else will come back for them. */
    struct shard_run run = {.placement = &used->placement};
    while (wrote && shard_run_next(&run, SERVER_RUN_BYTES) && !shards_delete(client, &run))
        continue;
    if (!code && now.lineage == used->placement.lineage)
        return adopt(remote, used, &now);
    remote->dropped = true;
    return fail_dropped();
}

static int perform(evb_filter *filter, operation *operate, enum effect effect, struct call call)
{
    struct remote *remote = (struct remote *)filter;
    struct client *client = NULL;
    int code = remote->dropped ? fail_dropped() : pool_borrow(remote->pool, &client);
    if (code)
        return in_filter(code, remote->name);
    call.name = remote->name;
    do {
        struct known_placement *used = remote->current;
        code = operate(client, &used->placement, &call);
        if (code != EVB_DAMAGED)
            break;
        code = follow(remote, client, used, effect != READS);
        if (!code && call.cannot_restart)
            code = fail(EVB_DROPPED, "it was replaced during the export");
    } while (!code);
    pool_return(remote->pool, client);
    return in_filter(code, remote->name);
}

static int find(struct remote *remote)
{
    struct client *client = NULL;
    int code = pool_borrow(remote->pool, &client);
    if (code)
        return code;
    struct record record;
    struct placement placement;
    code = registry_find(client, remote->name, &record, &placement);
    pool_return(remote->pool, client);
    if (!code && remote->flags & EVB_OPEN_CLEAN && record.fields[FIELD_UNCLEAN].size)
        code = fail(EVB_UNCLEAN, "it is unclean: adds after its last sync may be missing");
    return code ? code : adopt(remote, NULL, &placement);
}

int remote_open(struct pool *pool, const char *name, unsigned flags, evb_filter **filter)
{
    struct remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return fail_memory();
    remote->pool = pool_share(pool);
    remote->flags = flags;
    (void)snprintf(remote->name, sizeof remote->name, "%s", name);
    int code = find(remote);
    if (code)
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
    for (struct known_placement *next = remote->current; next;) {
        struct known_placement *known = next;
        next = known->earlier;
        free(known);
    }
    pool_close(remote->pool);
    free(remote);
    return code == EVB_DROPPED ? 0 : code;
}

static int add_keys(struct client *client, const struct placement *placement, struct call *call)
{
    return bitfield_add(client, placement, call->keys, call->count, call->answers);
}

int remote_add_many(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    int code = perform(filter, add_keys, WRITES,
                       (struct call){.keys = keys, .count = count, .answers = is_new});
    /* After a failure the caller has been told, and closing should not wait for it again. */
    ((struct remote *)filter)->unsynced = !code;
    return code;
}

static int check_keys(struct client *client, const struct placement *placement, struct call *call)
{
    return bitfield_check(client, placement, call->keys, call->count, call->answers);
}

int remote_check_many(evb_filter *filter, const evb_key *keys, size_t count, bool *present)
{
    return perform(filter, check_keys, READS,
                   (struct call){.keys = keys, .count = count, .answers = present});
}

static int count_keys(struct client *client, const struct placement *placement, struct call *call)
{
    int code = shards_count(client, placement, call->counted);
    *call->room = placement_room(placement, *call->counted);
    return code;
}

int remote_count(evb_filter *filter, uint64_t *count, int64_t *room)
{
    return perform(filter, count_keys, READS, (struct call){.counted = count, .room = room});
}

static int describe(struct client *client, const struct placement *placement, struct call *call)
{
    return admin_describe(client, call->name, placement, call->flags, call->info);
}

int remote_describe(evb_filter *filter, unsigned flags, evb_info **info)
{
    return perform(filter, describe, READS, (struct call){.flags = flags, .info = info});
}

static int sync_shards(struct client *client, const struct placement *placement, struct call *call)
{
    return admin_sync(client, call->name, placement, call->mark, call->flags);
}

int remote_sync(evb_filter *filter, const char *mark, unsigned flags)
{
    ((struct remote *)filter)->unsynced = false;
    return perform(filter, sync_shards, WRITES, (struct call){.mark = mark, .flags = flags});
}

static int export_shards(struct client *client, const struct placement *placement,
                         struct call *call)
{
    return admin_export(client, call->name, placement, call->fd, &call->cannot_restart);
}

int remote_export(evb_filter *filter, int fd)
{
    return perform(filter, export_shards, READS, (struct call){.fd = fd});
}
