#include "redis/store/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "redis/net/pipeline.h"

enum {
    CATALOG = 0,
    FIRST_COPY = 1,
    HASHES = 3
};

static const char *const PREFIXES[FIELD_COUNT] = {
    "filter:", "mark:", "synced:", "unclean:", "owner:", "beat:", "spare:", "moving:"};

/*
 * A server that is out of memory lets a script go on once it has written, and lets it delete.
 * So HDEL comes first, or a full server could not drop a filter. The first argument is where the
 * guards end. One of 112 bytes is a head, and the segments after it do not count.
 */
static const char CHANGE_SCRIPT[] =
    "for i = 2, tonumber(ARGV[1]), 2 do "
    "local value = redis.call('HGET', KEYS[1], ARGV[i]) or '' "
    "if #ARGV[i + 1] == 112 then value = value:sub(1, 112) end "
    "if value ~= ARGV[i + 1] then return 0 end end "
    "for i = ARGV[1] + 1, #ARGV, 2 do "
    "redis.call('HDEL', KEYS[1], ARGV[i]) "
    "if ARGV[i + 1] ~= '' then redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end "
    "end return 1";

struct setting text_setting(enum field field, const char *text)
{
    return (struct setting){field, text, strlen(text), NULL};
}

struct setting entry_setting(enum field field, const struct redis_entry *entry)
{
    return (struct setting){field, entry, entry && entry->count ? redis_entry_bytes(entry) : 0,
                            NULL};
}

struct setting mark_setting(struct value *value, const char *mark)
{
    (void)snprintf(value->bytes, sizeof value->bytes, "=%s", mark ? mark : "");
    return text_setting(FIELD_MARK, mark ? value->bytes : "");
}

struct setting number_setting(struct value *value, enum field field, uint64_t number)
{
    (void)snprintf(value->bytes, sizeof value->bytes, "%" PRIu64, number);
    return text_setting(field, value->bytes);
}

bool same_value(const struct value *one, const struct value *other)
{
    return one->size == other->size && memcmp(one->bytes, other->bytes, one->size) == 0;
}

const char *record_mark(const struct record *record)
{
    const struct value *mark = &record->fields[FIELD_MARK];
    return mark->size ? mark->bytes + 1 : NULL;
}

/* Each in the middle of its third of the slots. */
static struct key hash_key_of(size_t hash)
{
    unsigned slot = (unsigned)(2 * hash + 1) * SLOTS / (2 * HASHES);
    return key_in_slot(slot, hash == CATALOG ? "catalog" : "copy");
}

static void put_name(struct wire *command, enum field field, const char *name)
{
    wire_joined(command, PREFIXES[field], strlen(PREFIXES[field]), name, strlen(name));
}

static int read_record(void *context, const redisReply *reply)
{
    if (reply->elements != FIELD_COUNT)
        return fail_reply("HMGET");
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        struct value *value = &((struct record *)context)->fields[i];
        size_t size = reply->element[i]->len;
        value->size = size < sizeof value->bytes ? size : sizeof value->bytes - 1;
        if (size)
            memcpy(value->bytes, reply->element[i]->str, value->size);
        value->bytes[value->size] = '\0';
    }
    return 0;
}

static int read_from(struct client *client, size_t hash, const char *name, struct record *record)
{
    struct key key = hash_key_of(hash);
    struct wire command = {0};
    wire_command(&command, 2 + FIELD_COUNT);
    wire_text(&command, "HMGET");
    wire_text(&command, key.text);
    for (enum field field = 0; field < FIELD_COUNT; field++)
        put_name(&command, field, name);
    return pipeline_one(client, READS, key.slot, &command, read_record, record);
}

int redis_catalog_read(struct client *client, const char *name, struct record *record)
{
    return read_from(client, CATALOG, name, record);
}

static int read_copy(struct client *client, const char *name, struct value *copy)
{
    copy->size = 0;
    for (size_t hash = FIRST_COPY; hash < HASHES && !copy->size; hash++) {
        struct record record;
        int code = read_from(client, hash, name, &record);
        if (code)
            return code;
        *copy = record.fields[FIELD_FILTER];
    }
    return 0;
}

/* A copy that is the same before and after the catalog is read was no create or drop in passing. */
static int require_not_lost(struct client *client, const char *name, struct record *record)
{
    struct value before;
    struct value after;
    int code = read_copy(client, name, &before);
    if (code || !before.size)
        return code;
    code = redis_catalog_read(client, name, record);
    if (code || record->fields[FIELD_FILTER].size)
        return code;
    code = read_copy(client, name, &after);
    if (code || !same_value(&after, &before))
        return code;
    return fail(EVB_DAMAGED, "its record on the server was evicted, flushed or lost; drop the "
                             "filter, then make it again and add its keys");
}

int redis_catalog_find(struct client *client, const char *name, struct record *record,
                       struct redis_entry *entry)
{
    const struct value *stored = &record->fields[FIELD_FILTER];
    int code = redis_catalog_read(client, name, record);
    if (!code && !stored->size)
        code = require_not_lost(client, name, record);
    if (code)
        return code;
    if (!stored->size)
        return fail(EVB_NOT_FOUND, "no such filter in %s", client->url->shown);
    code = redis_entry_parse(stored->bytes, stored->size, entry);
    if (!code && record_mark(record) && require_mark(record_mark(record)))
        return fail(EVB_DAMAGED, "its mark is damaged");
    return code;
}

int redis_catalog_remains(struct client *client, const char *name, struct value *remains)
{
    struct record record;
    struct redis_entry entry;
    remains->size = 0;
    int code = redis_catalog_find(client, name, &record, &entry);
    if (code == EVB_DAMAGED)
        return read_copy(client, name, remains);
    if (!code)
        *remains = record.fields[FIELD_FILTER];
    return code;
}

unsigned redis_catalog_node(const struct client *client)
{
    return client->map[hash_key_of(CATALOG).slot];
}

static int read_time(void *now_ms, const redisReply *reply)
{
    if (reply->elements != 2 || !reply->element[0]->str || !reply->element[1]->str)
        return fail_reply("TIME");
    *(uint64_t *)now_ms = strtoull(reply->element[0]->str, NULL, 10) * 1000 +
                          strtoull(reply->element[1]->str, NULL, 10) / 1000;
    return 0;
}

int redis_catalog_time(struct client *client, uint64_t *now_ms)
{
    struct wire command = {0};
    wire_words(&command, "TIME");
    return pipeline_one(client, READS, hash_key_of(CATALOG).slot, &command, read_time, now_ms);
}

static int read_changed(void *context, const redisReply *reply)
{
    (void)context;
    return reply->integer == 1
               ? 0
               : fail(EVB_BUSY, "another process changed it during this call; try again");
}

static void put_setting(struct wire *command, const char *name, struct setting setting)
{
    put_name(command, setting.field, setting.name ? setting.name : name);
    wire_bytes(command, setting.bytes, setting.size);
}

static int change_in(struct client *client, size_t hash, const char *name,
                     const struct setting *guards, size_t guard_count,
                     const struct setting *settings, size_t count)
{
    struct key key = hash_key_of(hash);
    struct wire command = {0};
    wire_command(&command, 5 + 2 * (guard_count + count));
    wire_text(&command, "EVAL");
    wire_text(&command, CHANGE_SCRIPT);
    wire_number(&command, 1);
    wire_text(&command, key.text);
    wire_number(&command, 1 + 2 * guard_count);
    for (size_t i = 0; i < guard_count; i++)
        put_setting(&command, name, guards[i]);
    for (size_t i = 0; i < count; i++)
        put_setting(&command, name, settings[i]);
    return pipeline_one(client, WRITES, key.slot, &command, read_changed, NULL);
}

int redis_catalog_change(struct client *client, const char *name, const struct setting *guards,
                         size_t guard_count, const struct setting *settings, size_t count)
{
    return change_in(client, CATALOG, name, guards, guard_count, settings, count);
}

int redis_catalog_write_copies(struct client *client, const char *name,
                               const struct redis_entry *entry)
{
    struct setting copy = entry_setting(FIELD_FILTER, entry);
    int code = 0;
    for (size_t hash = FIRST_COPY; !code && hash < HASHES; hash++)
        code = change_in(client, hash, name, NULL, 0, &copy, 1);
    return code;
}

static unsigned write_hkeys(void *context, size_t hash, struct wire *command)
{
    (void)context;
    struct key key = hash_key_of(hash);
    wire_words(command, "HKEYS", key.text);
    return key.slot;
}

static int read_hkeys(void *context, size_t hash, const redisReply *reply)
{
    (void)hash;
    struct names *names = context;
    void *grown =
        realloc(names->names, (names->count + reply->elements + 1) * sizeof *names->names);
    if (!grown)
        return fail_memory();
    names->names = grown;
    size_t prefix = strlen(PREFIXES[FIELD_FILTER]);
    for (size_t i = 0; i < reply->elements; i++) {
        const char *field = reply->element[i]->str;
        if (field && !strncmp(field, PREFIXES[FIELD_FILTER], prefix) &&
            !require_name(field + prefix))
            (void)snprintf(names->names[names->count++], sizeof *names->names, "%s",
                           field + prefix);
    }
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

int redis_catalog_names(struct client *client, struct names *names)
{
    *names = (struct names){0};
    int code = pipeline_run(client, &(struct batch){HASHES, READS, write_hkeys, read_hkeys, names});
    if (code)
        return code;
    qsort(names->names, names->count, sizeof *names->names, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++)
        if (!kept || strcmp(names->names[kept - 1], names->names[i]) != 0)
            memmove(names->names[kept++], names->names[i], sizeof *names->names);
    names->count = kept;
    return 0;
}
