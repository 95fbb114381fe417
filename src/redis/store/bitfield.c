#include "redis/store/bitfield.h"

#include "layout/hash.h"
#include "layout/layout.h"
#include "redis/store/shards.h"

struct lookup {
    const struct placement *placement;
    struct table table;
    struct hasher hasher;
    enum effect effect;
    const evb_key *keys;
    bool *answers;
    uint64_t won;
};

static struct hash hash_at(const struct lookup *lookup, size_t index)
{
    return hash_key(&lookup->hasher, lookup->keys[index].data, lookup->keys[index].size);
}

static uint64_t shard_at(const struct lookup *lookup, size_t index)
{
    return page_of(&lookup->table, hash_at(lookup, index)) / lookup->placement->shard_pages;
}

static void put_bit(struct wire *command, enum effect effect, uint64_t bit)
{
    if (effect == READS)
        wire_literal(command, "$3\r\nGET\r\n$2\r\nu1\r\n");
    else
        wire_literal(command, "$3\r\nSET\r\n$2\r\nu1\r\n");
    wire_number(command, bit ^ 7); /* the server counts from the top of each byte */
    if (effect != READS)
        wire_literal(command, "$1\r\n1\r\n");
}

/* Always k bits, even where some coincide, so that every reply has one length. */
static unsigned write_key(void *context, size_t index, struct wire *command)
{
    const struct lookup *lookup = context;
    const struct placement *placement = lookup->placement;
    const struct geometry *geometry = &placement->shape.geometry;
    struct cells cells;
    lookup->table.layout->locate(&lookup->table, hash_at(lookup, index), &cells);
    size_t words = (size_t)cells_per_key(geometry) * (lookup->effect == READS ? 3 : 4);
    unsigned slot = start_bitfield(command, lookup->effect, placement,
                                   cells.page / placement->shard_pages, words);
    uint64_t page_start = cells.page % placement->shard_pages * PAGE_BYTES * 8;
    for (unsigned i = 0; i < cells.count; i++)
        put_bit(command, lookup->effect, page_start + cells.bit[i]);
    return slot;
}

/* The server ran the command in one piece, so just one caller saw a bit that was still 0. */
static int read_key(void *context, size_t index, const redisReply *reply)
{
    struct lookup *lookup = context;
    if (!bitfield_sound(reply, cells_per_key(&lookup->placement->shape.geometry)))
        return fail_shard(lookup->placement, shard_at(lookup, index));
    bool present = true;
    for (size_t i = 1; i < reply->elements; i++)
        present &= reply->element[i]->integer != 0;
    if (lookup->effect == READS)
        lookup->answers[index] = present;
    else if (!present && lookup->answers)
        lookup->answers[index] = true;
    lookup->won += !present;
    return 0;
}

static int run(struct client *client, struct lookup *lookup, size_t count)
{
    table_init(&lookup->table, &lookup->placement->shape.geometry, NULL);
    lookup->hasher = params_hasher(&lookup->placement->params);
    return pipeline_run(client,
                        &(struct batch){count, lookup->effect, write_key, read_key, lookup});
}

int bitfield_add(struct client *client, const struct placement *placement, const evb_key *keys,
                 size_t count, bool *is_new, uint64_t *uncounted)
{
    struct lookup lookup = {placement, .effect = WRITES_ONCE, .keys = keys, .answers = is_new};
    int code = run(client, &lookup, count);
    *uncounted += lookup.won;
    if (code || !*uncounted)
        return code;
    code = shards_count_in(client, placement, shard_at(&lookup, 0) % stripe_count(placement),
                           *uncounted);
    /* Every answer is known by now, so a count that falls short is no reason to fail. */
    return code == EVB_DAMAGED ? code : 0;
}

int bitfield_write(struct client *client, const struct placement *placement, const evb_key *keys,
                   size_t count, bool *is_new, uint64_t *won)
{
    struct lookup lookup = {placement, .effect = WRITES_ONCE, .keys = keys, .answers = is_new};
    int code = run(client, &lookup, count);
    *won = lookup.won;
    return code;
}

int bitfield_check(struct client *client, const struct placement *placement, const evb_key *keys,
                   size_t count, bool *present)
{
    struct lookup lookup = {placement, .effect = READS, .keys = keys, .answers = present};
    return run(client, &lookup, count);
}
