#include "redis/store/lifecycle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/export_format.h"
#include "redis/store/lease.h"
#include "redis/store/masters.h"
#include "redis/store/shards.h"

/* A create that loses a race tries again, if only to find the winner's filter. */
enum {
    CREATE_TRIES = 4
};

/* A filter in the making. */
struct new_filter {
    struct params params;
    struct shape shape;
    bool replaces;
    struct export_stream *source; /* NULL for an empty filter, which needs none of the next three */
    uint64_t count;
    const char *mark;
    bool unclean;

    struct lease lease;
    struct placement placement;
    struct value replaced; /* the placement that had the name, if any */
};

static int require_fixed(const struct params *params, const char *advice)
{
    const struct kind *kind = kind_of(params);
    if (kind_fits_redis(kind))
        return 0;
    return fail(EVB_UNSUPPORTED, "a Redis store holds only fixed filters, not %s ones%s",
                kind->name, kind->reserves_room ? advice : "");
}

/* Whatever is known of the filter that has the name, even if it is damaged or lost. */
static int find_old_placement(struct client *client, const char *name, struct value *remains)
{
    struct record record;
    struct placement placement;
    remains->size = 0;
    int code = registry_find(client, name, &record, &placement);
    if (code == EVB_DAMAGED)
        return registry_read_copy(client, name, remains);
    if (!code)
        *remains = record.fields[FIELD_FILTER];
    return code;
}

static int require_unused(struct client *client, const char *name)
{
    struct record record;
    struct placement placement;
    int code = registry_find(client, name, &record, &placement);
    if (!code)
        return fail(EVB_EXISTS, "it already exists in %s", client->url->shown);
    return code == EVB_NOT_FOUND ? 0 : code;
}

static int start_new_filter(struct client *client, struct new_filter *made)
{
    const char *name = made->lease.name;
    int code = made->replaces ? find_old_placement(client, name, &made->replaced)
                              : require_unused(client, name);
    if (code && code != EVB_NOT_FOUND)
        return code;
    struct placement old;
    bool follows = !placement_parse(made->replaced.bytes, made->replaced.size, &old);
    code = placement_new(&made->params, &made->shape, follows ? &old : NULL, &made->placement);
    if (!code)
        code = masters_have_room(client, &made->placement);
    struct setting spare = placement_setting(FIELD_SPARE, &made->placement);
    return code ? code : lease_change(&made->lease, &spare, 1);
}

static int allocate_shards(struct client *client, struct new_filter *made)
{
    struct shard_run run = {.placement = &made->placement};
    int code = 0;
    while (!code && shard_run_next(&run, SERVER_RUN_BYTES)) {
        code = shards_allocate(client, &run);
        if (!code)
            code = lease_beat(&made->lease);
    }
    return code;
}

static int write_shard_run(struct client *client, void *run)
{
    return shards_write(client, run);
}

/* At the replicas' pace: a master cuts off one that falls too far behind. */
static int import_shards(struct client *client, struct new_filter *made)
{
    struct shard_run run = {&made->placement, .pages = malloc(COPY_RUN_BYTES), .keys = made->count};
    int code = run.pages ? 0 : fail_memory();
    while (!code && shard_run_next(&run, COPY_RUN_BYTES)) {
        code = export_read(made->source, run.pages, shard_run_bytes(&run));
        if (!code)
            code = lease_beat(&made->lease);
        if (!code)
            code = masters_replicate(client, write_shard_run, &run);
    }
    free(run.pages);
    struct export_tail tail;
    if (!code)
        code = export_read(made->source, &tail, sizeof tail);
    return code ? code : export_read_end(made->source);
}

/* This also finds a server that took the last shard but has no room left to run an add. */
static int touch_new_filter(struct client *client, void *context)
{
    struct new_filter *made = context;
    int code = lease_beat(&made->lease); /* whoever took over has deleted our shards */
    if (!code)
        code = shards_touch(client, &made->placement);
    if (code == EVB_DAMAGED)
        return fail(EVB_NO_SPACE, "the server could not keep it: %s", last_error());
    return code;
}

static int publish(struct client *client, void *context)
{
    struct new_filter *made = context;
    struct value mark;
    struct setting settings[] = {
        placement_setting(FIELD_FILTER, &made->placement),
        {FIELD_SPARE, made->replaced.bytes, made->replaced.size},
        mark_setting(&mark, made->mark),
        text_setting(FIELD_UNCLEAN, made->unclean ? "1" : ""),
        text_setting(FIELD_SYNCED, ""),
    };
    int code = lease_change(&made->lease, settings, sizeof settings / sizeof *settings);
    return code ? code : registry_write_copies(client, made->lease.name, &made->placement);
}

static int make(struct client *client, const char *name, struct new_filter *made)
{
    int code = lease_take(&made->lease, client, name, !made->replaces);
    if (code)
        return code;
    code = start_new_filter(client, made);
    if (code)
        return lease_end(&made->lease, NULL, code);
    code = made->source ? import_shards(client, made) : allocate_shards(client, made);
    if (!code)
        code = masters_replicate(client, touch_new_filter, made);
    if (!code)
        code = masters_replicate(client, publish, made);
    return lease_end(&made->lease, &made->placement, code);
}

static int require_same(struct client *client, const char *name, const struct params *params)
{
    struct record record;
    struct placement placement;
    int code = registry_find(client, name, &record, &placement);
    return code ? code : params_match(&placement.params, params);
}

int lifecycle_create(struct client *client, const char *name, const struct params *params,
                     unsigned flags)
{
    int code = require_fixed(params, "; a fixed filter needs a capacity");
    if (code)
        return code;
    struct new_filter made = {.params = *params, .shape = plan_first_shape(params, 0)};
    for (unsigned tries = 0; tries < CREATE_TRIES; tries++) {
        code = make(client, name, &made);
        if (code == EVB_EXISTS && flags & EVB_IF_MISSING)
            code = require_same(client, name, params);
        if (code != EVB_BUSY && code != EVB_NOT_FOUND)
            break;
    }
    return code;
}

int lifecycle_import(struct client *client, const char *name, int fd, unsigned flags)
{
    struct export_stream stream;
    struct export_head head;
    struct export_segment segment;
    char mark[EVB_MAX_MARK + 1];
    int code = export_read_head(&stream, fd, &head, mark);
    if (!code)
        code = require_fixed(&head.params, "");
    if (!code && head.allowed)
        code = fail(EVB_UNSUPPORTED,
                    "the export has an allow-list of %" PRIu64 " keys, and a Redis store has none",
                    head.allowed);
    if (!code)
        code = export_read_segment(&stream, &head.params, &segment);
    if (code)
        return code;
    struct new_filter made = {.params = head.params,
                              .shape = segment.shape,
                              .replaces = flags & EVB_REPLACE,
                              .source = &stream,
                              .count = segment.count,
                              .mark = head.has_mark ? mark : NULL,
                              .unclean = head.unclean};
    return make(client, name, &made);
}

/* Makes the filter the name's spare, which the end of the lease deletes. */
static int withdraw(struct client *client, struct lease *lease)
{
    struct value remains;
    int code = find_old_placement(client, lease->name, &remains);
    if (!code)
        code = registry_write_copies(client, lease->name, NULL);
    if (code)
        return code;
    struct setting settings[] = {
        {FIELD_SPARE, remains.bytes, remains.size},
        text_setting(FIELD_FILTER, ""),
        text_setting(FIELD_MARK, ""),
        text_setting(FIELD_UNCLEAN, ""),
        text_setting(FIELD_SYNCED, ""),
    };
    return lease_change(lease, settings, sizeof settings / sizeof *settings);
}

int lifecycle_drop(struct client *client, const char *name)
{
    struct lease lease;
    int code = lease_take(&lease, client, name, false);
    return code ? code : lease_end(&lease, NULL, withdraw(client, &lease));
}
