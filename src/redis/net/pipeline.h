/*
 * Runs commands on whichever nodes serve their keys, on all nodes at once. Follows redirects, and
 * retries what a server turned away until the time limit passes without progress.
 */
#ifndef EVB_REDIS_PIPELINE_H
#define EVB_REDIS_PIPELINE_H

#include "redis/net/client.h"

enum effect {
    READS,
    WRITES,     /* and may be repeated if the reply is lost */
    WRITES_ONCE /* a lost reply is EVB_OUTCOME_UNKNOWN */
};

struct batch {
    size_t count;
    enum effect effect;
    /* Writes command `index` and returns its key's slot. Called again for each retry. */
    unsigned (*write)(void *context, size_t index, struct wire *command);
    /* Optional. Gets each reply that is no error, in any order, even after another has failed. */
    int (*read)(void *context, size_t index, const redisReply *reply);
    void *context;
};

int pipeline_run(struct client *client, const struct batch *batch);

/* A batch of one command, which it frees. */
int pipeline_one(struct client *client, enum effect effect, unsigned slot, struct wire *command,
                 int (*read)(void *context, const redisReply *reply), void *context);

/* The failure for a reply of the wrong shape. */
#define fail_reply(command)                                                                        \
    fail(EVB_IO, "the server's answer to %s is not what Redis would send", command)

/* Sleeps before the next try: not at all at first, then longer each time. */
void back_off(unsigned failed_tries);

#endif
