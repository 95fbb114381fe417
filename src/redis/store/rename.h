/* Renaming, which changes two names in one step. */
#ifndef EVB_REDIS_RENAME_H
#define EVB_REDIS_RENAME_H

#include "redis/net/client.h"

/* Its messages name the filter. */
int rename_remote(struct client *client, const char *old_name, const char *new_name,
                  unsigned flags);

#endif
