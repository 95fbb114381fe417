/* The functions behind struct formats, which describes them. */
#ifndef PARTS_H
#define PARTS_H

#include "formats/formats.h"

#ifdef __cplusplus
extern "C" {
#endif

struct json_finder *json_open(const char *const *paths, size_t count);
const char *json_find(struct json_finder *finder, evb_key line, evb_key *parts);
void json_close(struct json_finder *finder);

struct unpacker *unpack_open(packed_fn *read_some, void *context);
ssize_t unpack(struct unpacker *unpacker, char *into, size_t room, const char **problem);
void unpack_close(struct unpacker *unpacker);

#ifdef __cplusplus
}
#endif

#endif
