/* Filters that clients make. Each function that returns false or NULL has put an error. */
#ifndef CREATE_H
#define CREATE_H

#include "commands/command.h"
#include "filters/held.h"

/* RedisBloom's defaults: it grows from a hundred keys, at 1%. */
evb_options default_options(void);

bool within_size_limit(struct replies *out, uint64_t bytes);

/* Puts OK too. */
void reserve_filter(struct replies *out, evb_key name, const evb_options *options);

/* Makes the filter if it is missing, unless `options` is NULL. End with filter_release(). */
struct handle *find_or_create(struct replies *out, evb_key name, const evb_options *options);

/* Never makes it. Free the result with evb_info_free(). */
evb_info *describe_filter(struct replies *out, evb_key name);

#endif
