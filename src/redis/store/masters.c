#include "redis/store/masters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "redis/net/pipeline.h"

enum {
    WAIT_STEP_MS = 250,
    HOVER_BYTES = 256 << 10 /* by which a busy cache passes its limit all the time */
};

static int ask_info(struct client *client, struct node *node, const char *section,
                    redisReply **info)
{
    wire_words(&node->out, "INFO", section);
    return node_call(node, client_patience_ms(client), info);
}

/* `label` is a line's start, as in "\nmaxmemory:". A missing one gives 0. */
static uint64_t info_number(const redisReply *info, const char *label)
{
    const char *line = info->str ? strstr(info->str, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static bool has_policy(const redisReply *memory, const char *line)
{
    return memory->str && strstr(memory->str, line);
}

/* Each database has a line such as "db0:keys=5,expires=2,avg_ttl=0". */
static bool has_keys_that_expire(struct client *client, struct node *node)
{
    redisReply *info = NULL;
    bool found = false;
    if (!ask_info(client, node, "keyspace", &info))
        for (const char *at = info->str; !found && at && (at = strstr(at, ",expires=")); at++)
            found = at[strlen(",expires=")] != '0';
    hiredis.freeReplyObject(info);
    return found;
}

/* A server that cannot say is left to refuse the allocation. */
static int master_has_room(struct client *client, struct node *node, uint64_t needed)
{
    redisReply *info = NULL;
    if (node_open(node, client->url, client_patience_ms(client)) ||
        ask_info(client, node, "memory", &info))
        return 0;
    uint64_t used = info_number(info, "\nused_memory:");
    uint64_t limit = info_number(info, "\nmaxmemory:");
    const char *what = limit ? "its maxmemory" : "its machine's memory";
    bool makes_room = needed < limit && has_policy(info, "\nmaxmemory_policy:volatile-");
    if (!limit)
        limit = info_number(info, "\ntotal_system_memory:");
    hiredis.freeReplyObject(info);
    /* Nothing tells how much the keys that it may evict hold. */
    if (!limit || used + needed <= limit || (makes_room && has_keys_that_expire(client, node)))
        return 0;
    return fail_at(node, EVB_NO_SPACE,
                   "out of memory: the server needs %" PRIu64
                   " bytes for its share of the filter, and only %" PRIu64 " of %s are free",
                   needed, limit > used ? limit - used : 0, what);
}

int masters_have_room(struct client *client, const struct placement *placement)
{
    client->map_stale = true;
    client_update_map(client);
    uint64_t *shards = calloc(client->node_count, sizeof *shards);
    if (!shards)
        return fail_memory();
    for (unsigned slot = 0; slot < SLOTS; slot++)
        shards[client->map[slot]] += shards_in_slot(placement, slot);
    int code = 0;
    for (size_t i = 0; !code && i < client->node_count; i++)
        if (shards[i])
            code = master_has_room(client, client->nodes[i], shards[i] * shard_bytes(placement, 0));
    free(shards);
    return code;
}

static bool serves_a_slot(const struct client *client, size_t node)
{
    for (unsigned slot = 0; slot < SLOTS; slot++)
        if (client->map[slot] == node)
            return true;
    return false;
}

typedef bool memory_test_fn(struct client *client, struct node *node, const redisReply *memory);

static bool any_master(struct client *client, memory_test_fn *test)
{
    bool found = false;
    for (size_t i = 0; !found && i < client->node_count; i++) {
        struct node *node = client->nodes[i];
        redisReply *info = NULL;
        found = serves_a_slot(client, i) &&
                !node_open(node, client->url, client_patience_ms(client)) &&
                !ask_info(client, node, "memory", &info) && test(client, node, info);
        hiredis.freeReplyObject(info);
    }
    return found;
}

static bool is_making_room(struct client *client, struct node *node, const redisReply *memory)
{
    uint64_t limit = info_number(memory, "\nmaxmemory:");
    uint64_t exempt = info_number(memory, "\nmem_not_counted_for_evict:");
    return limit && has_policy(memory, "\nmaxmemory_policy:volatile-") &&
           info_number(memory, "\nused_memory:") > limit + exempt + HOVER_BYTES &&
           has_keys_that_expire(client, node);
}

bool masters_are_making_room(struct client *client)
{
    return any_master(client, is_making_room);
}

static bool may_evict_shards(struct client *client, struct node *node, const redisReply *memory)
{
    (void)client, (void)node;
    return has_policy(memory, "\nmaxmemory_policy:allkeys-");
}

bool masters_may_evict(struct client *client)
{
    client->map_stale = true;
    client_update_map(client);
    return any_master(client, may_evict_shards);
}

/* connected_slaves also counts backups and slot migrations, which WAIT never will. */
static uint64_t online_replicas(const redisReply *info)
{
    uint64_t count = 0;
    for (const char *at = info->str; at && (at = strstr(at, ",state=online")); at++)
        count++;
    return count;
}

/*
 * The cluster may promote a replica that has lost its link, and has not always heard of a new one,
 * so the larger of its number and the master's own is the one to wait for.
 */
static int count_replicas(struct client *client, struct node *node, uint64_t *replicas)
{
    redisReply *info = NULL;
    int code = ask_info(client, node, "replication", &info);
    if (code)
        return code;
    uint64_t online = online_replicas(info);
    *replicas = online > node->replicas ? online : node->replicas;
    bool master = info->str && strstr(info->str, "\nrole:master");
    hiredis.freeReplyObject(info);
    if (master)
        return 0;
    node_close(node);
    return fail_at(node, EVB_UNAVAILABLE, "the server is no longer a master");
}

/* A master that has just been demoted refuses WAIT too, and only that is worth another try. */
static int explain_refusal(struct client *client, struct node *node)
{
    struct saved_error refusal = save_error(EVB_UNSUPPORTED);
    uint64_t replicas = 0;
    int code = count_replicas(client, node, &replicas);
    return code ? code
                : fail(refusal.code,
                       "a server with replicas must allow the WAIT command, which confirms that "
                       "they have the adds: %s",
                       refusal.text);
}

/* Waits a short while only, as the number of replicas may change. */
static int wait_once(struct client *client, struct node *node)
{
    uint64_t replicas = 0;
    int code = count_replicas(client, node, &replicas);
    if (code || !replicas)
        return code;
    wire_command(&node->out, 3);
    wire_text(&node->out, "WAIT");
    wire_number(&node->out, replicas);
    wire_number(&node->out, WAIT_STEP_MS);
    redisReply *reply = NULL;
    code = node_call(node, WAIT_STEP_MS + client_patience_ms(client), &reply);
    if (!code && reply->integer < (long long)replicas)
        code = fail_at(node, EVB_UNAVAILABLE, "only %lld of %" PRIu64 " replicas have caught up",
                       reply->integer, replicas);
    else if ((code == EVB_IO || code == EVB_UNSUPPORTED) && node_is_open(node))
        code = explain_refusal(client, node);
    hiredis.freeReplyObject(reply);
    return code && !node_is_open(node) ? EVB_UNAVAILABLE : code;
}

/* Nodes that have caught up are not asked again. `cut_off` means that only a new write can tell. */
static int wait_for_all(struct client *client, bool *cut_off)
{
    client->map_stale = true;
    client_update_map(client);
    for (size_t i = 0; i < client->node_count; i++) {
        struct node *node = client->nodes[i];
        int code = 0;
        if (node->writes == WRITES_CUT_OFF)
            code = fail_at(node, EVB_UNAVAILABLE, "the connection broke");
        else if (node->writes == WRITES_MADE)
            code = wait_once(client, node);
        *cut_off = node->writes == WRITES_CUT_OFF;
        if (code)
            return code;
        node->writes = NO_WRITES;
    }
    return 0;
}

int masters_replicate(struct client *client, int (*write)(struct client *client, void *context),
                      void *context)
{
    int64_t deadline = 0;
    bool must_write = true;
    for (unsigned tries = 0;; tries++) {
        back_off(tries);
        for (size_t i = 0; must_write && i < client->node_count; i++)
            client->nodes[i]->writes = NO_WRITES;
        int code = must_write ? write(client, context) : 0;
        if (code)
            return code;
        if (!tries)
            deadline = steady_ms() + client->url->limit_ms;
        code = wait_for_all(client, &must_write);
        if (code != EVB_UNAVAILABLE)
            return code;
        if (steady_ms() >= deadline)
            return fail(code,
                        "not replicated within %d s, so a failover could lose recent changes: %s",
                        client->url->limit_ms / 1000, last_error());
    }
}
