/* An open filter on a Redis store. These are its entries in the back end's table. */
#ifndef EVB_REDIS_HANDLE_H
#define EVB_REDIS_HANDLE_H

#include "backend/backend.h"
#include "redis/net/pool.h"

int remote_open(struct pool *pool, const char *name, unsigned flags, evb_filter **filter);
int remote_close(evb_filter *filter);

int remote_add_many(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new);
int remote_check_many(evb_filter *filter, const evb_key *keys, size_t count, bool *present);
int remote_count(evb_filter *filter, uint64_t *count, int64_t *room);
int remote_describe(evb_filter *filter, unsigned flags, evb_info **info);
int remote_sync(evb_filter *filter, const char *mark, unsigned flags);
int remote_export(evb_filter *filter, int fd);

#endif
