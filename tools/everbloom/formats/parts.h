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
extern const char json_no_memory[];

struct unpacker *unpack_open(enum packing packing);
const char *unpack(struct unpacker *unpacker, struct flow *flow);
void unpack_close(struct unpacker *unpacker);

#ifdef __cplusplus
}
#endif

#endif
