#include "stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    HEAD_BYTES = 112,
    COUNT_AT = 120,
    SEGMENTS_AT = 128
};

static struct stored_filter parse_entry(const redisReply *entry)
{
    struct stored_filter filter = {.count = 1};
    REQUIRE(entry->len >= HEAD_BYTES, "there is no entry");
    if (entry->len == HEAD_BYTES) {
        memcpy(&filter.segments[0].shard_pages, entry->str + 12, 4);
        memcpy(&filter.segments[0].id, entry->str + 16, 8);
        memcpy(&filter.segments[0].pages, entry->str + 72, 8);
        return filter;
    }
    memcpy(&filter.count, entry->str + COUNT_AT, sizeof filter.count);
    size_t bytes = filter.count * sizeof *filter.segments;
    REQUIRE(entry->len == SEGMENTS_AT + bytes, "an entry has %zu bytes", entry->len);
    memcpy(filter.segments, entry->str + SEGMENTS_AT, bytes);
    return filter;
}

struct stored_filter stored_filter(struct server *server, const char *name)
{
    return parse_entry(ask(server, "HGET " CATALOG " filter:%s", name));
}

struct test_path first_shard(struct server *server, const struct stored_segment *segment)
{
    struct test_path key;
    (void)snprintf(key.text, sizeof key.text, "everbloom:*:%016" PRIx64 ":0", segment->id);
    const redisReply *keys = ask(server, "KEYS %s", key.text);
    REQUIRE(keys->elements == 1, "there is no %s", key.text);
    (void)snprintf(key.text, sizeof key.text, "%s", keys->element[0]->str);
    return key;
}

static uint64_t listed_shards(struct server *server)
{
    const redisReply *catalog = ask(server, "HGETALL " CATALOG);
    uint64_t shards = 0;
    for (size_t i = 0; i < catalog->elements; i += 2) {
        const char *field = catalog->element[i]->str;
        if (strstr(field, "mark:") == field || strstr(field, "synced:") == field)
            continue;
        REQUIRE(strstr(field, "filter:") == field, "the catalog still has %s", field);
        struct stored_filter filter = parse_entry(catalog->element[i + 1]);
        for (const struct stored_segment *segment = filter.segments;
             segment < filter.segments + filter.count; segment++)
            shards += (segment->pages + segment->shard_pages - 1) / segment->shard_pages;
    }
    return shards;
}

void require_tidy(struct server *masters, int count)
{
    uint64_t shards = 0;
    for (int i = 0; i < count; i++) {
        shards += ask(&masters[i], "KEYS everbloom:{*}:*:*")->elements;
        ck_assert_int_eq(info_value(&masters[i], ",expires="), 0);
    }
    ck_assert_uint_eq(shards, listed_shards(masters));
}

void end_lease(struct server *server, const char *name)
{
    ck_assert_int_eq(ask(server, "HDEL " CATALOG " owner:%s", name)->integer, 1);
}
