#include "redis/store/lease.h"

#include <string.h>

#include "base/sys.h"
#include "redis/store/shards.h"

enum {
    STANDSTILL_MS = 5000
};

static bool same_text(const struct value *left, const struct value *right)
{
    return strcmp(left->bytes, right->bytes) == 0;
}

int lease_change(struct lease *lease, const struct setting *settings, size_t count)
{
    struct setting guard = text_setting(FIELD_OWNER, lease->token.bytes);
    int code = registry_change(lease->client, lease->name, guard, settings, count);
    if (code == EVB_BUSY)
        return fail(code, "another process took over the name, or the server lost the catalog");
    return code;
}

int lease_beat(struct lease *lease)
{
    struct value text;
    struct setting beat = number_setting(&text, FIELD_BEAT, ++lease->beats);
    return lease_change(lease, &beat, 1);
}

/* Needs no lease, as an id is never published again, but keeps one alive if it has it. */
static int delete_shards(struct lease *lease, const struct placement *placement)
{
    int code = 0;
    for (struct shard_run run = {.placement = placement};
         !code && shard_run_next(&run, SERVER_RUN_BYTES);) {
        code = shards_delete(lease->client, &run);
        if (!code && (code = lease_beat(lease)) == EVB_BUSY)
            code = 0;
    }
    return code;
}

static int delete_spare(struct lease *lease, const struct record *record)
{
    const struct value *spare = &record->fields[FIELD_SPARE];
    if (!spare->size)
        return 0;
    struct placement placement;
    int code = placement_parse(spare->bytes, spare->size, &placement);
    if (code == EVB_DAMAGED) /* its shards cannot be found, and must not block the name */
        return 0;
    return code ? code : delete_shards(lease, &placement);
}

/* Leaves in `record` what the catalog held once the lease was ours. */
static int become_owner(struct lease *lease, bool new_name, struct record *record)
{
    const struct value *owner = &record->fields[FIELD_OWNER];
    struct value last_owner = {0};
    struct value last_beat = {0};
    int64_t still_since = 0;
    for (unsigned tries = 0;; tries++) {
        back_off(tries);
        int code = registry_read(lease->client, lease->name, record);
        if (code || same_text(owner, &lease->token))
            return code;
        if (new_name && record->fields[FIELD_FILTER].size)
            return fail(EVB_EXISTS, "it already exists in %s", lease->client->url->shown);
        if (!same_text(owner, &last_owner) || !same_text(&record->fields[FIELD_BEAT], &last_beat))
            still_since = steady_ms();
        last_owner = *owner;
        last_beat = record->fields[FIELD_BEAT];
        if (owner->size && steady_ms() - still_since < STANDSTILL_MS)
            continue;
        struct setting guard = {FIELD_OWNER, owner->bytes, owner->size};
        struct setting mine = text_setting(FIELD_OWNER, lease->token.bytes);
        code = registry_change(lease->client, lease->name, guard, &mine, 1);
        if (code && code != EVB_BUSY)
            return code;
    }
}

int lease_take(struct lease *lease, struct client *client, const char *name, bool new_name)
{
    *lease = (struct lease){.client = client, .name = name};
    uint64_t token = 0;
    int code = sys_random(&token);
    if (code)
        return code;
    number_setting(&lease->token, FIELD_OWNER, token);
    struct record record;
    code = become_owner(lease, new_name, &record);
    if (code || !record.fields[FIELD_SPARE].size)
        return code;
    code = delete_spare(lease, &record);
    struct setting no_spare = placement_setting(FIELD_SPARE, NULL);
    return code ? code : lease_change(lease, &no_spare, 1);
}

/* Goes by the catalog, since a change whose reply was lost may or may not have been made. */
static int tidy_up(struct lease *lease, const struct placement *made)
{
    struct record record;
    int code = registry_read(lease->client, lease->name, &record);
    if (code)
        return code;
    if (!same_text(&record.fields[FIELD_OWNER], &lease->token))
        return made && !holds_placement(&record.fields[FIELD_FILTER], made)
                   ? delete_shards(lease, made)
                   : 0;
    code = delete_spare(lease, &record);
    struct setting cleared[] = {text_setting(FIELD_SPARE, ""), text_setting(FIELD_BEAT, ""),
                                text_setting(FIELD_OWNER, "")};
    if (!code)
        code = lease_change(lease, cleared, sizeof cleared / sizeof *cleared);
    return code == EVB_BUSY ? 0 : code;
}

int lease_end(struct lease *lease, const struct placement *made, int code)
{
    struct saved_error cause = save_error(code);
    int tidy_code = tidy_up(lease, made);
    if (code)
        return fail(code, "%s%s", cause.text,
                    tidy_code ? "; drop the name to free what is left" : "");
    return tidy_code ? fail(tidy_code, "done, but old shards may be left: %s", last_error()) : 0;
}
