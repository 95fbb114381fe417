/* Making a filter from a file that a client has sent, within --max-filter and --max-size. */
#ifndef IMPORT_H
#define IMPORT_H

#include "filters/space.h"

/* A dump of ours, of that size. */
int import_export(const char *name, int fd, uint64_t size);

/* RedisBloom's. `size` is that of the file, whose bits may be compressed. */
int import_redisbloom(const char *name, int fd, uint64_t size, evb_import_options options,
                      unsigned flags);

#endif
