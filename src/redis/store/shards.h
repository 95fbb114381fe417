/* Commands on whole shards. A shard that is not as we left it gives EVB_DAMAGED. */
#ifndef EVB_REDIS_SHARDS_H
#define EVB_REDIS_SHARDS_H

#include "redis/net/pipeline.h"
#include "redis/store/placement.h"

/* Consecutive shards of a segment. */
struct shard_run {
    const struct placement *placement;
    uint64_t first;
    uint64_t count;
    /* For reading and writing: their pages, one shard after another. */
    char *pages;
    uint64_t keys; /* for writing: the segment's count, which goes in its first shard */
};

/* How many bytes of pages to hold at once, and how many to have the servers allocate or free. */
enum {
    COPY_RUN_BYTES = 16 << 20,
    SERVER_RUN_BYTES = 128 << 20
};

/* Start with a count of 0. Moves on to the next shards, up to `bytes`; false after the last. */
bool shard_run_next(struct shard_run *run, size_t bytes);
size_t shard_run_bytes(const struct shard_run *run);

int shards_allocate(struct client *client, struct shard_run *run);
int shards_write(struct client *client, struct shard_run *run);
int shards_delete(struct client *client, struct shard_run *run);

/* Gives each shard that is there the key that it has in `to`. It can be repeated. */
int shards_move(struct client *client, struct shard_run *run, const struct placement *to);

/* Deletes only the strings that writes have made in the place of deleted shards. */
int shards_delete_remade(struct client *client, const struct placement *placement);

int shards_fetch(struct client *client, struct shard_run *run);

/* Passes all of a segment's pages, in order and a run at a time, to `visit`. */
int shards_read(struct client *client, const struct placement *placement,
                int (*visit)(void *context, const void *pages, size_t bytes), void *context);

/* Checks that every shard is there. */
int shards_survey(struct client *client, const struct placement *placement);

/* The segment's count, from its few stripes. */
int shards_count(struct client *client, const struct placement *placement, uint64_t *count);
int shards_count_in(struct client *client, const struct placement *placement, uint64_t stripe,
                    uint64_t keys);

/* Changes the load, and gives what it is then. With 0 it only reads. */
int shards_add_load(struct client *client, const struct placement *placement, int64_t keys,
                    uint64_t *load);

/* Checks every shard and changes its trailer, so that a WAIT covers all earlier writes to it. */
int shards_touch(struct client *client, const struct placement *placement);

/*
 * Starts a BITFIELD or BITFIELD_RO that reads the shard's marker and has `words` more words to
 * come, and returns the slot.
 */
unsigned start_bitfield(struct wire *command, enum effect effect, const struct placement *placement,
                        uint64_t shard, size_t words);

/* Whether its reply has the marker, and `fields` integers after it. */
bool bitfield_sound(const redisReply *reply, size_t fields);
int fail_shard(const struct placement *placement, uint64_t shard);

#endif
