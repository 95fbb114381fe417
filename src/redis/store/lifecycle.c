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
struct draft {
    struct params params;
    struct shape shape;
    bool replaces;
    struct archive *source; /* NULL for an empty filter, which needs none of the next three */
    uint64_t count;
    const char *mark;
    bool unclean;

    struct claim claim;
    struct layout layout;
    struct value replaced; /* the layout that had the name, if any */
};

static int require_fixed(const struct params *params, const char *advice)
{
    if (params->kind == EVB_FIXED)
        return 0;
    return fail(EVB_UNSUPPORTED, "a Redis store holds only fixed filters, not %s ones%s",
                evb_kind_name((evb_kind)params->kind), params->kind == EVB_GROWING ? advice : "");
}

/* Whatever is known of the filter that has the name, even if it is damaged or lost. */
static int find_remains(struct client *client, const char *name, struct value *remains)
{
    struct record record;
    struct layout layout;
    remains->size = 0;
    int code = registry_find(client, name, &record, &layout);
    if (code == EVB_DAMAGED)
        return registry_read_copy(client, name, remains);
    if (!code)
        *remains = record.fields[FIELD_FILTER];
    return code;
}

static int require_unused(struct client *client, const char *name)
{
    struct record record;
    struct layout layout;
    int code = registry_find(client, name, &record, &layout);
    if (!code)
        return fail(EVB_EXISTS, "it already exists in %s", client->url->shown);
    return code == EVB_NOT_FOUND ? 0 : code;
}

static int start_draft(struct client *client, struct draft *draft)
{
    const char *name = draft->claim.name;
    int code = draft->replaces ? find_remains(client, name, &draft->replaced)
                               : require_unused(client, name);
    if (code && code != EVB_NOT_FOUND)
        return code;
    struct layout old;
    bool follows = !layout_parse(draft->replaced.bytes, draft->replaced.size, &old);
    code = layout_new(&draft->params, &draft->shape, follows ? &old : NULL, &draft->layout);
    if (!code)
        code = masters_have_room(client, &draft->layout);
    struct setting spare = layout_setting(FIELD_SPARE, &draft->layout);
    return code ? code : claim_change(&draft->claim, &spare, 1);
}

static int allocate_shards(struct client *client, struct draft *draft)
{
    struct span span = {.layout = &draft->layout};
    int code = 0;
    while (!code && span_next(&span, SERVER_SPAN_BYTES)) {
        code = shards_allocate(client, &span);
        if (!code)
            code = claim_beat(&draft->claim);
    }
    return code;
}

static int write_span(struct client *client, void *span)
{
    return shards_write(client, span);
}

/* At the replicas' pace: a master cuts off one that falls too far behind. */
static int import_shards(struct client *client, struct draft *draft)
{
    struct span span = {&draft->layout, .pages = malloc(COPY_SPAN_BYTES), .keys = draft->count};
    int code = span.pages ? 0 : fail_memory();
    while (!code && span_next(&span, COPY_SPAN_BYTES)) {
        code = archive_read(draft->source, span.pages, span_bytes(&span));
        if (!code)
            code = claim_beat(&draft->claim);
        if (!code)
            code = masters_replicate(client, write_span, &span);
    }
    free(span.pages);
    struct archive_tail tail;
    if (!code)
        code = archive_read(draft->source, &tail, sizeof tail);
    return code ? code : archive_read_end(draft->source);
}

/* This also finds a server that took the last shard but has no room left to run an add. */
static int touch_draft(struct client *client, void *context)
{
    struct draft *draft = context;
    int code = claim_beat(&draft->claim); /* whoever took over has deleted our shards */
    if (!code)
        code = shards_touch(client, &draft->layout);
    if (code == EVB_DAMAGED)
        return fail(EVB_NO_SPACE, "the server could not keep it: %s", evb_last_error());
    return code;
}

static int publish(struct client *client, void *context)
{
    struct draft *draft = context;
    struct value mark;
    struct setting settings[] = {
        layout_setting(FIELD_FILTER, &draft->layout),
        {FIELD_SPARE, draft->replaced.bytes, draft->replaced.size},
        mark_setting(&mark, draft->mark),
        text_setting(FIELD_UNCLEAN, draft->unclean ? "1" : ""),
        text_setting(FIELD_SYNCED, ""),
    };
    int code = claim_change(&draft->claim, settings, sizeof settings / sizeof *settings);
    return code ? code : registry_write_copies(client, draft->claim.name, &draft->layout);
}

static int make(struct client *client, const char *name, struct draft *draft)
{
    int code = claim_take(&draft->claim, client, name, !draft->replaces);
    if (code)
        return code;
    code = start_draft(client, draft);
    if (code)
        return claim_end(&draft->claim, NULL, code);
    code = draft->source ? import_shards(client, draft) : allocate_shards(client, draft);
    if (!code)
        code = masters_replicate(client, touch_draft, draft);
    if (!code)
        code = masters_replicate(client, publish, draft);
    return claim_end(&draft->claim, &draft->layout, code);
}

static int require_same(struct client *client, const char *name, const struct params *params)
{
    struct record record;
    struct layout layout;
    int code = registry_find(client, name, &record, &layout);
    return code ? code : params_match(&layout.params, params);
}

int lifecycle_create(struct client *client, const char *name, const struct params *params,
                     unsigned flags)
{
    int code = require_fixed(params, "; a fixed filter needs a capacity");
    if (code)
        return code;
    struct draft draft = {.params = *params, .shape = plan_shape(params, 0, NULL, 0)};
    for (unsigned tries = 0; tries < CREATE_TRIES; tries++) {
        code = make(client, name, &draft);
        if (code == EVB_EXISTS && flags & EVB_IF_MISSING)
            code = require_same(client, name, params);
        if (code != EVB_BUSY && code != EVB_NOT_FOUND)
            break;
    }
    return code;
}

int lifecycle_import(struct client *client, const char *name, int fd, unsigned flags)
{
    struct archive archive;
    struct archive_head head;
    struct archive_segment segment;
    char mark[EVB_MAX_MARK + 1];
    int code = archive_read_head(&archive, fd, &head, mark);
    if (!code)
        code = require_fixed(&head.params, "");
    if (!code && head.allowed)
        code = fail(EVB_UNSUPPORTED,
                    "the export has an allow-list of %" PRIu64 " keys, and a Redis store has none",
                    head.allowed);
    if (!code)
        code = archive_read_segment(&archive, &head.params, &segment);
    if (code)
        return code;
    struct draft draft = {.params = head.params,
                          .shape = segment.shape,
                          .replaces = flags & EVB_REPLACE,
                          .source = &archive,
                          .count = segment.count,
                          .mark = head.has_mark ? mark : NULL,
                          .unclean = head.unclean};
    return make(client, name, &draft);
}

/* Makes the filter the name's spare, which the end of the claim deletes. */
static int withdraw(struct client *client, struct claim *claim)
{
    struct value remains;
    int code = find_remains(client, claim->name, &remains);
    if (!code)
        code = registry_write_copies(client, claim->name, NULL);
    if (code)
        return code;
    struct setting settings[] = {
        {FIELD_SPARE, remains.bytes, remains.size},
        text_setting(FIELD_FILTER, ""),
        text_setting(FIELD_MARK, ""),
        text_setting(FIELD_UNCLEAN, ""),
        text_setting(FIELD_SYNCED, ""),
    };
    return claim_change(claim, settings, sizeof settings / sizeof *settings);
}

int lifecycle_drop(struct client *client, const char *name)
{
    struct claim claim;
    int code = claim_take(&claim, client, name, false);
    return code ? code : claim_end(&claim, NULL, withdraw(client, &claim));
}
