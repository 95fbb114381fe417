/* Making and deleting filters. A filter gets its name only when every shard is replicated. */
#ifndef EVB_REDIS_LIFECYCLE_H
#define EVB_REDIS_LIFECYCLE_H

#include "kind/params.h"
#include "redis/net/client.h"

int lifecycle_create(struct client *client, const char *name, const struct params *params,
                     unsigned flags);
int lifecycle_import(struct client *client, const char *name, int fd, unsigned flags);
int lifecycle_clear(struct client *client, const char *name);
int lifecycle_drop(struct client *client, const char *name);

#endif
