/*
 * One connection to one server. hiredis only parses: its write() would raise SIGPIPE in the host
 * program, it tries one address of a host, and its usual builds have no TLS.
 *
 * EVB_UNAVAILABLE from these functions means that trying again may help.
 */
#ifndef EVB_REDIS_NODE_H
#define EVB_REDIS_NODE_H

#include "base/error.h"
#include "redis/net/dial.h"
#include "redis/net/parser.h"
#include "redis/net/url.h"
#include "redis/net/wire.h"

/* WAIT speaks only for writes that were made on the same connection. */
enum writes {
    NO_WRITES,
    WRITES_MADE,
    WRITES_CUT_OFF
};

struct job;

struct node {
    struct address address;
    redisReader *reader; /* NULL while closed */
    int fd;
    struct tls *tls; /* NULL without TLS */
    bool in_cluster;
    bool awaits_role;  /* the next reply is for node_take_role() */
    unsigned replicas; /* those that the cluster takes to be alive */
    enum writes writes;

    struct wire out;
    size_t out_sent; /* the part of `out` that has left */
    uint64_t sent;   /* all bytes that ever left */

    /* The pipeline's: the commands that await replies, oldest first. */
    struct job *first, *last;
    uint64_t round;
    size_t queued; /* bytes since the last try to send */
};

#define fail_at(node, ...) fail_at_address(&(node)->address, __VA_ARGS__)

static inline bool node_is_open(const struct node *node)
{
    return node->reader;
}

/* Connects and logs in, unless the connection is open and the server has not hung up. */
int node_open(struct node *node, const struct url *url, int wait_ms);
void node_close(struct node *node);

/*
 * Outside a cluster, queues a question that goes ahead of reads. A server that is still master
 * when it answers has every add that returned before the question, so the reads behind it see them.
 */
void node_ask_role(struct node *node);
/* If this fails, the replies that follow must be thrown away. */
int node_take_role(struct node *node, const redisReply *hello);

/* These two never block. `reply` is NULL if none is complete yet. */
int node_send(struct node *node);
int node_receive(struct node *node, redisReply **reply);

/* The poll() events that would let them go on. */
short node_events(const struct node *node);

/* Sends the one command in `out` and waits for a reply that is no error. */
int node_call(struct node *node, int wait_ms, redisReply **reply);

/* Whether the reply is an error whose first words are `kind`, also if a script met it. */
bool is_refusal(const redisReply *reply, const char *kind);

/* The code and message for an error reply. */
int node_refused(const struct node *node, const redisReply *reply);

#endif
