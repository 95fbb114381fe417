/* Adds, checks and removes on a local filter, as struct backend describes them. */
#ifndef EVB_KEYS_H
#define EVB_KEYS_H

#include "local/handle/filter.h"

int local_add(evb_filter *handle, const void *key, size_t size, bool *is_new);
int local_add_many(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new);
int local_check(evb_filter *handle, const void *key, size_t size, bool *present);
int local_check_many(evb_filter *handle, const evb_key *keys, size_t count, bool *present);
int local_remove_many(evb_filter *handle, const evb_key *keys, size_t count, bool *removed);

#endif
