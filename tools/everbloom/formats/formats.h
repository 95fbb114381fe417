/*
 * What the tool needs from simdjson and the decompressors. Loading those would triple the
 * time that every command takes to start, so this is a module, loaded by the first input that needs
 * it.
 */
#ifndef FORMATS_H
#define FORMATS_H

#include <everbloom.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    MAX_PARTS = 16,   /* of one key */
    JSON_PADDING = 64 /* readable bytes that must follow a line */
};

struct json_finder;
struct unpacker;

enum packing {
    NOT_PACKED,
    PACKED_GZIP,
    PACKED_ZSTD,
    PACKED_XZ,
    PACKED_BZIP2
};

/* Compressed bytes, and room for what they give. Each pointer moves past the part that is used. */
struct flow {
    const char *in;
    size_t in_size;
    bool ended; /* no more will come */
    char *out;
    size_t room;
};

struct formats {
    /* NULL if memory ran out. */
    struct json_finder *(*json_open)(const char *const *paths, size_t count);
    /*
     * Sets a part for each path, with NULL data if it is missing, null or NaN. They last until the
     * next call. Returns NULL, or what is wrong with the line.
     */
    const char *(*json_find)(struct json_finder *finder, evb_key line, evb_key *parts);
    void (*json_close)(struct json_finder *finder);
    const char *no_memory; /* the one result of json_find() that does not blame the line */

    /* NULL if memory ran out. */
    struct unpacker *(*unpack_open)(enum packing packing);
    /*
     * Goes on until the input or the room is used up. Returns NULL, or what is wrong after the
     * bytes that it gave.
     */
    const char *(*unpack)(struct unpacker *unpacker, struct flow *flow);
    void (*unpack_close)(struct unpacker *unpacker);
};

/* The module's one public symbol. */
extern const struct formats everbloom_formats;

/* Returns NULL, with the cause in `problem`, if the module cannot be loaded. */
const struct formats *load_formats(const char **problem);

#ifdef __cplusplus
}
#endif

#endif
