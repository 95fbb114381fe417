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

/* The key's bits by the 64-bit words that they lie in. */
struct key_words {
    unsigned count;
    uint16_t index[MAX_KEY_WORDS]; /* within the page */
    uint64_t mask[MAX_KEY_WORDS];  /* as BITFIELD reads the word, which is big-endian */
};

static struct cells cells_at(const struct lookup *lookup, size_t index)
{
    struct cells cells;
    lookup->table.layout->locate(&lookup->table, hash_at(lookup, index), &cells);
    return cells;
}

static struct key_words words_of(const struct cells *cells)
{
    struct key_words words = {0};
    for (unsigned i = 0; i < cells->count; i++) {
        if (!words.count || words.index[words.count - 1] != cells->bit[i] / 64)
            words.index[words.count++] = cells->bit[i] / 64;
        words.mask[words.count - 1] |= __builtin_bswap64(UINT64_C(1) << cells->bit[i] % 64);
    }
    return words;
}

static uint64_t first_bit(const struct lookup *lookup, uint64_t page)
{
    return page % lookup->placement->shard_pages * PAGE_BYTES * 8;
}

/* Always k bits, even where some coincide, so that every reply has one length. */
static unsigned write_add(void *context, size_t index, struct wire *command)
{
    const struct lookup *lookup = context;
    struct cells cells = cells_at(lookup, index);
    unsigned slot = start_bitfield(command, WRITES_ONCE, lookup->placement,
                                   cells.page / lookup->placement->shard_pages, 4 * cells.count);
    for (unsigned i = 0; i < cells.count; i++) {
        wire_literal(command, "$3\r\nSET\r\n$2\r\nu1\r\n");
        /* The server counts from the top of each byte. */
        wire_number(command, first_bit(lookup, cells.page) + (cells.bit[i] ^ 7));
        wire_literal(command, "$1\r\n1\r\n");
    }
    return slot;
}

/* The server ran the command in one piece, so just one caller saw a bit that was still 0. */
static int read_add(void *context, size_t index, const redisReply *reply)
{
    struct lookup *lookup = context;
    if (!bitfield_sound(reply, cells_per_key(&lookup->placement->shape.geometry)))
        return fail_shard(lookup->placement, shard_at(lookup, index));
    bool present = true;
    for (size_t i = 1; i < reply->elements; i++)
        present &= reply->element[i]->integer != 0;
    if (!present && lookup->answers)
        lookup->answers[index] = true;
    lookup->won += !present;
    return 0;
}

/* Whole words, as the server's time goes to reading arguments and these need a third as many. */
static unsigned write_check(void *context, size_t index, struct wire *command)
{
    const struct lookup *lookup = context;
    struct cells cells = cells_at(lookup, index);
    struct key_words words = words_of(&cells);
    unsigned slot = start_bitfield(command, READS, lookup->placement,
                                   cells.page / lookup->placement->shard_pages, 3 * words.count);
    for (unsigned i = 0; i < words.count; i++) {
        wire_literal(command, "$3\r\nGET\r\n$3\r\ni64\r\n");
        wire_number(command, first_bit(lookup, cells.page) + 64 * (uint64_t)words.index[i]);
    }
    return slot;
}

static int read_check(void *context, size_t index, const redisReply *reply)
{
    struct lookup *lookup = context;
    struct cells cells = cells_at(lookup, index);
    struct key_words words = words_of(&cells);
    if (!bitfield_sound(reply, words.count))
        return fail_shard(lookup->placement, shard_at(lookup, index));
    uint64_t lacking = 0;
    for (unsigned i = 0; i < words.count; i++)
        lacking |= words.mask[i] & ~(uint64_t)reply->element[1 + i]->integer;
    lookup->answers[index] = !lacking;
    return 0;
}

static int run(struct client *client, struct lookup *lookup, size_t count)
{
    table_init(&lookup->table, &lookup->placement->shape.geometry, NULL);
    lookup->hasher = params_hasher(&lookup->placement->params);
    bool reads = lookup->effect == READS;
    return pipeline_run(client,
                        &(struct batch){count, lookup->effect, reads ? write_check : write_add,
                                        reads ? read_check : read_add, lookup});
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
