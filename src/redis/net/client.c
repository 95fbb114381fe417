#include "redis/net/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/sys.h"

enum {
    MAP_WAIT_MS = 2000
};

static int find_node(struct client *client, const struct address *address, size_t *index)
{
    for (*index = 0; *index < client->node_count; ++*index) {
        const struct address *known = &client->nodes[*index]->address;
        if (known->port == address->port && strcmp(known->host, address->host) == 0)
            return 0;
    }
    if (*index > UINT16_MAX)
        return fail(EVB_IO, "the cluster has named more than %d nodes", UINT16_MAX);
    struct node **nodes = realloc(client->nodes, (*index + 1) * sizeof(struct node *));
    if (nodes)
        client->nodes = nodes;
    struct pollfd *polls = realloc(client->polls, (*index + 1) * sizeof *polls);
    if (polls)
        client->polls = polls;
    struct node *node = nodes && polls ? calloc(1, sizeof *node) : NULL;
    if (!node)
        return fail_memory();
    node->address = *address;
    nodes[client->node_count++] = node;
    return 0;
}

/* A cluster that prefers host names says this for a node that has none. */
static bool is_unknown(const char *host, size_t length)
{
    return length == 1 && host[0] == '?';
}

/* A server that gives no host means the one that we reached it on. */
static int find_named(struct client *client, const struct node *sender, const char *host,
                      size_t host_length, long long port, size_t *index)
{
    /* The map has such a node's IP address, so a retry will find it. */
    if (is_unknown(host, host_length))
        return fail_at(
            sender, EVB_UNAVAILABLE,
            "the server named a node as \"?\"; give each node a cluster-announce-hostname");
    if (host_length >= HOST_BYTES || port < 1 || port > UINT16_MAX)
        return fail_at(sender, EVB_IO, "the server named a node without a valid address");
    struct address address =
        is_socket_path(&sender->address) ? (struct address){.host = "localhost"} : sender->address;
    address.port = (int)port;
    if (host_length) {
        memcpy(address.host, host, host_length);
        address.host[host_length] = '\0';
    }
    return find_node(client, &address, index);
}

int client_new(const struct url *url, const struct client *model, struct client **client)
{
    struct client *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    made->url = url;
    made->process = sys_process_id();
    size_t index = 0;
    int code = find_node(made, &url->address, &index);
    if (model) {
        made->in_cluster = model->in_cluster;
        memcpy(made->map, model->map, sizeof made->map);
        for (size_t i = 1; !code && i < model->node_count; i++)
            code = find_node(made, &model->nodes[i]->address, &index);
    }
    if (code)
        client_free(made);
    else
        *client = made;
    return code;
}

void client_disconnect(struct client *client)
{
    for (size_t i = 0; i < client->node_count; i++)
        node_close(client->nodes[i]);
}

void client_free(struct client *client)
{
    if (!client)
        return;
    client_disconnect(client);
    for (size_t i = 0; i < client->node_count; i++)
        free(client->nodes[i]);
    free(client->nodes);
    free(client->polls);
    free(client);
}

int client_patience_ms(const struct client *client)
{
    return client->url->limit_ms / 3;
}

/* A node is its endpoint, port and id, and from Redis 7 on a map of its other addresses. */
static const redisReply *host_of(const redisReply *named)
{
    const redisReply *host = named->element[0];
    if (!is_unknown(host->str, host->len) || named->elements < 4)
        return host;
    const redisReply *others = named->element[3];
    for (size_t i = 0; i + 1 < others->elements; i += 2)
        if (others->element[i]->str && strcmp(others->element[i]->str, "ip") == 0)
            return others->element[i + 1];
    return host;
}

/* A range is its first and last slot, its master, then its replicas. */
static void learn_range(struct client *client, const struct node *sender, const redisReply *range)
{
    if (range->elements < 3 || range->element[0]->integer < 0 ||
        range->element[1]->integer >= SLOTS)
        return;
    /* Replicas are noted too, as they can tell who took over. The master comes last. */
    size_t index = 0;
    for (size_t i = range->elements - 1; i >= 2; i--) {
        const redisReply *named = range->element[i];
        const redisReply *host = named->elements < 2 ? NULL : host_of(named);
        bool found = host && !find_named(client, sender, host->str, host->len,
                                         named->element[1]->integer, &index);
        if (!found && i == 2)
            return;
    }
    client->nodes[index]->replicas = (unsigned)range->elements - 3;
    for (long long slot = range->element[0]->integer; slot <= range->element[1]->integer; slot++)
        client->map[slot] = (uint16_t)index;
}

static bool learn_map(struct client *client, struct node *node)
{
    int patience = client_patience_ms(client);
    int wait_ms = patience < MAP_WAIT_MS ? patience : MAP_WAIT_MS;
    if (node_open(node, client->url, wait_ms))
        return false;
    redisReply *ranges = NULL;
    wire_words(&node->out, "CLUSTER", "SLOTS");
    if (node_call(node, wait_ms, &ranges))
        return false;
    for (size_t i = 0; i < client->node_count; i++)
        client->nodes[i]->replicas = 0;
    for (size_t i = 0; i < ranges->elements; i++)
        learn_range(client, node, ranges->element[i]);
    hiredis.freeReplyObject(ranges);
    return true;
}

void client_update_map(struct client *client)
{
    if (!client->in_cluster || !client->map_stale)
        return;
    client->map_stale = false;
    int64_t deadline = steady_ms() + client_patience_ms(client);
    /* Open connections first, and in turn, as any one node may be cut off from the news. */
    for (int open = 1; open >= 0; open--) {
        for (size_t left = client->node_count; left && steady_ms() < deadline; left--) {
            struct node *node = client->nodes[client->asked++ % client->node_count];
            if (node_is_open(node) == open && learn_map(client, node))
                return;
        }
    }
}

/* "MOVED 3999 host:6381". An IPv6 host comes without brackets. */
int client_redirect(struct client *client, const struct node *sender, const redisReply *error,
                    struct node **target)
{
    char *host = NULL;
    unsigned long slot = strtoul(error->str + strcspn(error->str, " "), &host, 10);
    const char *colon = strrchr(host, ':');
    if (slot >= SLOTS || *host++ != ' ' || !colon)
        return node_refused(sender, error);
    size_t index = 0;
    int code = find_named(client, sender, host, (size_t)(colon - host),
                          strtoll(colon + 1, NULL, 10), &index);
    if (code)
        return code;
    *target = client->nodes[index];
    if (is_refusal(error, "MOVED")) {
        client->map[slot] = (uint16_t)index;
        client->map_stale = true;
    }
    return 0;
}
