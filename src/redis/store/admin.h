/* Calls on all of a filter. Each gives EVB_DAMAGED if the name no longer has this placement. */
#ifndef EVB_REDIS_ADMIN_H
#define EVB_REDIS_ADMIN_H

#include "redis/store/registry.h"

/* A flag of our own for admin_describe(): check that every shard is there, without reading it. */
#define SURVEY_SHARDS 0x100U

int admin_describe(struct client *client, const char *name, const struct placement *placement,
                   unsigned flags, evb_info **info);
int admin_sync(struct client *client, const char *name, const struct placement *placement,
               const char *mark, unsigned flags);

/* Sets `started` before it writes anything. */
int admin_export(struct client *client, const char *name, const struct placement *placement, int fd,
                 bool *started);

#endif
