/* One thread's view of the servers: its connections, and which node serves which slot. */
#ifndef EVB_REDIS_CLIENT_H
#define EVB_REDIS_CLIENT_H

#include <poll.h>

#include "redis/net/node.h"
#include "redis/net/slots.h"

struct client {
    const struct url *url;
    unsigned process; /* whose connections these are */
    bool in_cluster;
    bool map_stale;
    uint64_t round; /* the pipeline's */
    size_t asked;   /* the node to ask for the map next */
    size_t node_count;
    struct node **nodes;  /* the first is the URL's, and serves the slots not known better */
    struct pollfd *polls; /* one for each node */
    uint16_t map[SLOTS];
};

/* Connects to nothing yet. It starts from what `model` knows, if that is not NULL. */
int client_new(const struct url *url, const struct client *model, struct client **client);
void client_free(struct client *client);
void client_disconnect(struct client *client);

/* How long one node may be silent before another try is better than more waiting. */
int client_patience_ms(const struct client *client);

/* Asks the cluster who serves what, if anything suggests a change. Failure keeps the old map. */
void client_update_map(struct client *client);

/* Finds the node that a MOVED or ASK error from `sender` names. MOVED also changes the map. */
int client_redirect(struct client *client, const struct node *sender, const redisReply *error,
                    struct node **target);

#endif
