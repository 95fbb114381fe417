#include "redis/store/lease.h"

#include "base/sys.h"
#include "redis/store/masters.h"
#include "redis/store/shards.h"

enum {
    STANDSTILL_MS = 5000
};

struct setting lease_guard(const struct lease *lease)
{
    return text_setting(FIELD_OWNER, lease->token.bytes);
}

int lease_change(struct lease *lease, const struct setting *settings, size_t count)
{
    struct setting guard = lease_guard(lease);
    int code = redis_catalog_change(lease->client, lease->name, &guard, 1, settings, count);
    if (code == EVB_BUSY)
        return fail(code, "another process took over the name during this call, or the server lost "
                          "the filter's record; look at the filter, then try again");
    return code;
}

int lease_beat(struct lease *lease)
{
    struct value text;
    struct setting beat = number_setting(&text, FIELD_BEAT, ++lease->beats);
    return lease_change(lease, &beat, 1);
}

int lease_move(struct lease *lease, const struct placement *from, const struct placement *to)
{
    int code = 0;
    for (struct shard_run run = {.placement = from};
         !code && shard_run_next(&run, SERVER_RUN_BYTES);)
        if (!(code = lease_beat(lease)))
            code = shards_move(lease->client, &run, to);
    return code;
}

int lease_claim_newest(struct lease *lease, const struct redis_entry *made)
{
    struct placement newest = redis_entry_segment(made, made->count - 1);
    struct setting spare = entry_setting(FIELD_SPARE, made);
    int code = masters_have_room(lease->client, &newest);
    return code ? code : lease_change(lease, &spare, 1);
}

int lease_await_room(struct lease *lease)
{
    int64_t deadline = steady_ms() + lease->client->url->limit_ms;
    int code = 0;
    bool waits = true;
    for (unsigned tries = 0; !code && waits; tries++) {
        back_off(tries);
        waits = masters_are_making_room(lease->client) && steady_ms() < deadline;
        code = lease_beat(lease);
    }
    return code;
}

int lease_allocate_newest(struct lease *lease, const struct redis_entry *made)
{
    struct placement newest = redis_entry_segment(made, made->count - 1);
    int code = 0;
    for (struct shard_run run = {.placement = &newest};
         !code && shard_run_next(&run, SERVER_RUN_BYTES);)
        if (!(code = shards_allocate(lease->client, &run)))
            code = lease_await_room(lease);
    return code;
}

struct touch {
    struct lease *lease;
    const struct redis_entry *made;
};

/* This also finds a server that took the last shard but has no room left to run an add. */
static int touch_made(struct client *client, void *context)
{
    const struct touch *touch = context;
    int code = lease_beat(touch->lease); /* whoever took over has deleted our shards */
    for (uint64_t i = 0; !code && i < touch->made->count; i++) {
        struct placement segment = redis_entry_segment(touch->made, i);
        code = shards_touch(client, &segment);
    }
    if (code != EVB_DAMAGED)
        return code;
    struct saved_error damage = save_error(code);
    code = lease_beat(touch->lease); /* it may have been taken over only just now */
    return code ? code : fail(EVB_NO_SPACE, "the server could not keep it: %s", damage.text);
}

int lease_replicate(struct lease *lease, const struct redis_entry *made)
{
    return masters_replicate(lease->client, touch_made, &(struct touch){lease, made});
}

/* Needs no lease, as an id is never published again, but keeps one alive if it has it. */
static int delete_shards(struct lease *lease, const struct redis_entry *entry)
{
    int code = 0;
    for (uint64_t i = 0; i < entry->count; i++) {
        struct placement segment = redis_entry_segment(entry, i);
        for (struct shard_run run = {.placement = &segment};
             !code && shard_run_next(&run, SERVER_RUN_BYTES);) {
            code = shards_delete(lease->client, &run);
            if (!code && (code = lease_beat(lease)) == EVB_BUSY)
                code = 0;
        }
    }
    return code;
}

static int delete_spare(struct lease *lease, const struct value *spare)
{
    struct redis_entry entry;
    int code = redis_entry_parse(spare->bytes, spare->size, &entry);
    if (code == EVB_DAMAGED) /* its shards cannot be found, and must not block the name */
        return 0;
    return code ? code : delete_shards(lease, &entry);
}

struct move {
    struct lease *lease;
    struct placement from;
    struct placement to;
};

static int make_move(struct client *client, void *context)
{
    (void)client;
    const struct move *move = context;
    return lease_move(move->lease, &move->from, &move->to);
}

/* Release 1.0 knows of no move, so it may have dropped or replaced the filter since. */
static int move_back(struct lease *lease, const struct value *moving, const struct value *entry)
{
    struct move move = {.lease = lease};
    if (placement_parse(moving->bytes, moving->size, &move.from) ||
        placement_parse(entry->bytes, entry->size, &move.to) ||
        !placement_continues(&move.from, &move.to))
        return delete_spare(lease, moving);
    int code = masters_replicate(lease->client, make_move, &move);
    return code ? code : shards_delete_remade(lease->client, &move.from);
}

/* Settles what this owner or an earlier one has left half done. */
static int settle(struct lease *lease, const struct record *record)
{
    const struct value *spare = &record->fields[FIELD_SPARE];
    const struct value *moving = &record->fields[FIELD_MOVING];
    int code = moving->size ? move_back(lease, moving, &record->fields[FIELD_FILTER]) : 0;
    if (!code && spare->size)
        code = delete_spare(lease, spare);
    struct setting settled[] = {text_setting(FIELD_SPARE, ""), text_setting(FIELD_MOVING, "")};
    return code || !(moving->size || spare->size) ? code : lease_change(lease, settled, 2);
}

static bool has_other_entry(const struct record *record, const struct value *entry)
{
    return entry && !same_value(&record->fields[FIELD_FILTER], entry);
}

/* Leaves in `record` what the catalog held once the lease was ours. */
static int become_owner(struct lease *lease, const struct value *entry, struct record *record)
{
    const struct value *owner = &record->fields[FIELD_OWNER];
    struct value last_owner = {0};
    struct value last_beat = {0};
    int64_t still_since = 0;
    for (unsigned tries = 0;; tries++) {
        back_off(tries);
        int code = redis_catalog_read(lease->client, lease->name, record);
        if (code || same_value(owner, &lease->token))
            return code;
        if (has_other_entry(record, entry))
            return fail_exists(lease->client);
        if (!same_value(owner, &last_owner) || !same_value(&record->fields[FIELD_BEAT], &last_beat))
            still_since = steady_ms();
        last_owner = *owner;
        last_beat = record->fields[FIELD_BEAT];
        if (owner->size && steady_ms() - still_since < STANDSTILL_MS)
            continue;
        struct setting guard = {FIELD_OWNER, owner->bytes, owner->size, NULL};
        struct setting mine = lease_guard(lease);
        code = redis_catalog_change(lease->client, lease->name, &guard, 1, &mine, 1);
        if (code && code != EVB_BUSY)
            return code;
    }
}

int lease_take(struct lease *lease, struct client *client, const char *name,
               const struct value *entry)
{
    *lease = (struct lease){.client = client, .name = name};
    uint64_t token = 0;
    int code = sys_random(&token);
    if (code)
        return code;
    lease->token.size = number_setting(&lease->token, FIELD_OWNER, token).size;
    struct record record;
    if ((code = become_owner(lease, entry, &record)) || (code = settle(lease, &record)))
        return code;
    return has_other_entry(&record, entry) ? lease_end(lease, NULL, fail_exists(lease->client)) : 0;
}

/* Goes by the catalog, since a change whose reply was lost may or may not have been made. */
static int tidy_up(struct lease *lease, const struct redis_entry *unpublished)
{
    struct record record;
    int code = redis_catalog_read(lease->client, lease->name, &record);
    if (code)
        return code;
    if (!same_value(&record.fields[FIELD_OWNER], &lease->token))
        return unpublished ? delete_shards(lease, unpublished) : 0;
    code = settle(lease, &record);
    struct setting cleared[] = {text_setting(FIELD_BEAT, ""), text_setting(FIELD_OWNER, "")};
    if (!code)
        code = lease_change(lease, cleared, sizeof cleared / sizeof *cleared);
    return code == EVB_BUSY ? 0 : code;
}

int lease_end(struct lease *lease, const struct redis_entry *unpublished, int code)
{
    struct saved_error cause = save_error(code);
    int tidy_code = tidy_up(lease, unpublished);
    if (code)
        return fail(code, "%s%s", cause.text,
                    tidy_code
                        ? "; drop the filter of this name to free the memory that is still in use"
                        : "");
    return tidy_code ? fail(tidy_code,
                            "the change was made, but Redis keys of the old filter may still take "
                            "up memory: %s",
                            last_error())
                     : 0;
}
