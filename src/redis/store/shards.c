#include "redis/store/shards.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool shard_run_next(struct shard_run *run, size_t bytes)
{
    run->first += run->count;
    uint64_t rest = shard_count(run->placement) - run->first;
    uint64_t most = bytes / shard_bytes(run->placement, 0);
    run->count = rest < most ? rest : most;
    return run->count > 0;
}

static size_t offset_in(const struct shard_run *run, size_t index)
{
    return index * shard_bytes(run->placement, 0);
}

size_t shard_run_bytes(const struct shard_run *run)
{
    return offset_in(run, run->count - 1) +
           shard_bytes(run->placement, run->first + run->count - 1);
}

int fail_shard(const struct placement *placement, uint64_t shard)
{
    return fail(EVB_DAMAGED,
                "part of it, the Redis key %s (1 of %" PRIu64
                "), was evicted, flushed or lost; import a backup over it, or drop it and add its "
                "keys again",
                shard_key(placement, shard).text, shard_count(placement));
}

static unsigned start_command(struct wire *command, const char *name,
                              const struct placement *placement, uint64_t shard, size_t words)
{
    struct key key = shard_key(placement, shard);
    wire_command(command, 2 + words);
    wire_text(command, name);
    wire_text(command, key.text);
    return key.slot;
}

static void put_field(struct wire *command, const char *action, const char *type, size_t byte)
{
    wire_text(command, action);
    wire_text(command, type);
    wire_number(command, 8 * byte);
}

unsigned start_bitfield(struct wire *command, enum effect effect, const struct placement *placement,
                        uint64_t shard, size_t words)
{
    const char *name = effect == READS ? "BITFIELD_RO" : "BITFIELD";
    unsigned slot = start_command(command, name, placement, shard, 3 + words);
    put_field(command, "GET", "u32", shard_bytes(placement, shard));
    return slot;
}

bool bitfield_sound(const redisReply *reply, size_t fields)
{
    if (reply->elements != 1 + fields)
        return false;
    for (size_t i = 0; i <= fields; i++)
        if (reply->element[i]->type != REDIS_REPLY_INTEGER)
            return false;
    return reply->element[0]->integer == SHARD_MARKER;
}

/* Writing at the far end of a missing string allocates all of it at once, with no slack. */
static unsigned write_allocate(void *context, size_t index, struct wire *command)
{
    const struct shard_run *run = context;
    uint64_t shard = run->first + index;
    unsigned slot = start_command(command, "SETRANGE", run->placement, shard, 2);
    wire_number(command, shard_bytes(run->placement, shard));
    wire_bytes(command, &(struct trailer){.marker = htobe32(SHARD_MARKER)},
               trailer_bytes(run->placement));
    return slot;
}

int shards_allocate(struct client *client, struct shard_run *run)
{
    return pipeline_run(client, &(struct batch){run->count, WRITES, write_allocate, NULL, run});
}

static unsigned write_set(void *context, size_t index, struct wire *command)
{
    const struct shard_run *run = context;
    uint64_t shard = run->first + index;
    size_t bytes = shard_bytes(run->placement, shard);
    struct trailer trailer = {htobe32(SHARD_MARKER), 0, htobe64(shard ? 0 : run->keys), 0};
    unsigned slot = start_command(command, "SET", run->placement, shard, 1);
    wire_joined(command, run->pages + offset_in(run, index), bytes, &trailer,
                trailer_bytes(run->placement));
    return slot;
}

int shards_write(struct client *client, struct shard_run *run)
{
    return pipeline_run(client, &(struct batch){run->count, WRITES, write_set, NULL, run});
}

static unsigned write_delete(void *context, size_t index, struct wire *command)
{
    const struct shard_run *run = context;
    return start_command(command, "DEL", run->placement, run->first + index, 0);
}

int shards_delete(struct client *client, struct shard_run *run)
{
    return pipeline_run(client, &(struct batch){run->count, WRITES, write_delete, NULL, run});
}

/* Runs with the shard's key, its key in `to` if there is one, the marker's bit and its value. */
struct shard_script {
    const char *text;
    const struct shard_run *run;
    const struct placement *to;
};

#define READ_MARKER "tostring(redis.call('BITFIELD_RO', KEYS[1], 'GET', 'u32', ARGV[1])[1])"

static unsigned write_script(void *context, size_t index, struct wire *command)
{
    const struct shard_script *script = context;
    uint64_t shard = script->run->first + index;
    struct key key = shard_key(script->run->placement, shard);
    size_t keys = script->to ? 2 : 1;
    wire_command(command, 5 + keys);
    wire_text(command, "EVAL");
    wire_text(command, script->text);
    wire_number(command, keys);
    wire_text(command, key.text);
    if (script->to)
        wire_text(command, shard_key(script->to, shard).text);
    wire_number(command, 8 * shard_bytes(script->run->placement, shard));
    wire_number(command, SHARD_MARKER);
    return key.slot;
}

static int run_script(struct client *client, struct shard_script script)
{
    return pipeline_run(client,
                        &(struct batch){script.run->count, WRITES, write_script, NULL, &script});
}

int shards_move(struct client *client, struct shard_run *run, const struct placement *to)
{
    static const char MOVE[] =
        "if " READ_MARKER " == ARGV[2] then redis.call('RENAME', KEYS[1], KEYS[2]) end";
    return run_script(client, (struct shard_script){MOVE, run, to});
}

int shards_delete_remade(struct client *client, const struct placement *placement)
{
    static const char DELETE[] =
        "if " READ_MARKER " ~= ARGV[2] then redis.call('DEL', KEYS[1]) end";
    struct shard_run run = {placement, .count = shard_count(placement)};
    return run_script(client, (struct shard_script){DELETE, &run, NULL});
}

static unsigned write_get(void *context, size_t index, struct wire *command)
{
    const struct shard_run *run = context;
    return start_command(command, "GET", run->placement, run->first + index, 0);
}

static int read_get(void *context, size_t index, const redisReply *reply)
{
    const struct shard_run *run = context;
    size_t bytes = shard_bytes(run->placement, run->first + index);
    uint32_t marker = htobe32(SHARD_MARKER);
    if (reply->len != bytes + trailer_bytes(run->placement) ||
        memcmp(reply->str + bytes, &marker, sizeof marker) != 0)
        return fail_shard(run->placement, run->first + index);
    memcpy(run->pages + offset_in(run, index), reply->str, bytes);
    return 0;
}

int shards_fetch(struct client *client, struct shard_run *run)
{
    return pipeline_run(client, &(struct batch){run->count, READS, write_get, read_get, run});
}

int shards_read(struct client *client, const struct placement *placement,
                int (*visit)(void *context, const void *pages, size_t bytes), void *context)
{
    struct shard_run run = {placement, .pages = malloc(COPY_RUN_BYTES)};
    int code = run.pages ? 0 : fail_memory();
    while (!code && shard_run_next(&run, COPY_RUN_BYTES)) {
        code = shards_fetch(client, &run);
        if (!code)
            code = visit(context, run.pages, shard_run_bytes(&run));
    }
    free(run.pages);
    return code;
}

/* A pass over some trailers that checks their markers, and sums one other field. */
struct tally {
    const struct placement *placement;
    size_t field;
    int64_t amount; /* added to the field first; 0 only reads */
    bool by_stripe; /* else by shard */
    uint64_t first;
    uint64_t sum;
};

#define IN_TRAILER(field) offsetof(struct trailer, field)

static uint64_t shard_at(const struct tally *tally, size_t index)
{
    uint64_t number = tally->first + index;
    return tally->by_stripe ? stripe_shard(tally->placement, number) : number;
}

static unsigned write_field(void *context, size_t index, struct wire *command)
{
    const struct tally *tally = context;
    uint64_t shard = shard_at(tally, index);
    bool adds = tally->amount;
    unsigned slot =
        start_bitfield(command, adds ? WRITES : READS, tally->placement, shard, 3 + adds);
    put_field(command, adds ? "INCRBY" : "GET", tally->field == IN_TRAILER(syncs) ? "u32" : "i64",
              shard_bytes(tally->placement, shard) + tally->field);
    if (adds) {
        char text[24];
        (void)snprintf(text, sizeof text, "%" PRId64, tally->amount);
        wire_text(command, text);
    }
    return slot;
}

static int read_field(void *context, size_t index, const redisReply *reply)
{
    struct tally *tally = context;
    if (!bitfield_sound(reply, 1))
        return fail_shard(tally->placement, shard_at(tally, index));
    tally->sum += (uint64_t)reply->element[1]->integer;
    return 0;
}

static int run_tally(struct client *client, struct tally *tally, size_t count, enum effect effect)
{
    return pipeline_run(client, &(struct batch){count, effect, write_field, read_field, tally});
}

int shards_survey(struct client *client, const struct placement *placement)
{
    struct tally tally = {placement, .field = IN_TRAILER(count)};
    return run_tally(client, &tally, shard_count(placement), READS);
}

int shards_count(struct client *client, const struct placement *placement, uint64_t *count)
{
    struct tally tally = {placement, IN_TRAILER(count), .by_stripe = true};
    int code = run_tally(client, &tally, stripe_count(placement), READS);
    *count = tally.sum;
    return code;
}

int shards_count_in(struct client *client, const struct placement *placement, uint64_t stripe,
                    uint64_t keys)
{
    struct tally tally = {placement, IN_TRAILER(count), (int64_t)keys, true, .first = stripe};
    return run_tally(client, &tally, 1, WRITES_ONCE);
}

/* Taking room twice only wastes it, but giving it back twice would overfill the segment. */
int shards_add_load(struct client *client, const struct placement *placement, int64_t keys,
                    uint64_t *load)
{
    struct tally tally = {placement, IN_TRAILER(load), .amount = keys};
    int code = run_tally(client, &tally, 1, !keys ? READS : keys > 0 ? WRITES : WRITES_ONCE);
    /* A failover can lose what was taken and keep what was given back. */
    int64_t least = keys > 0 ? keys : 0;
    *load = (int64_t)tally.sum > least ? tally.sum : (uint64_t)least;
    return code;
}

int shards_touch(struct client *client, const struct placement *placement)
{
    struct tally tally = {placement, IN_TRAILER(syncs), .amount = 1};
    return run_tally(client, &tally, shard_count(placement), WRITES);
}
