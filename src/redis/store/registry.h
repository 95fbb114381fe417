/*
 * The catalog on the server: one hash with a few fields for each name. Two more hashes, a third of
 * the slots away, repeat each filter's placement. They are there to tell a filter that was lost
 * with the catalog from one that never was, which a client would quietly create afresh.
 */
#ifndef EVB_REDIS_REGISTRY_H
#define EVB_REDIS_REGISTRY_H

#include "redis/net/client.h"
#include "redis/store/placement.h"

enum field {
    FIELD_FILTER,  /* the placement that the name stands for */
    FIELD_MARK,    /* "=" and the mark */
    FIELD_SYNCED,  /* milliseconds since 1970 */
    FIELD_UNCLEAN, /* "1" */
    FIELD_OWNER,   /* see lease.h for these three */
    FIELD_BEAT,
    FIELD_SPARE,
    FIELD_COUNT
};

/* A field's value, followed by a NUL. An empty one is not stored. */
struct value {
    size_t size;
    char bytes[EVB_MAX_MARK + 2];
};

struct record {
    struct value fields[FIELD_COUNT];
};

struct setting {
    enum field field;
    const void *bytes;
    size_t size;
};

struct setting text_setting(enum field field, const char *text);
struct setting placement_setting(enum field field,
                                 const struct placement *placement); /* NULL deletes */
bool holds_placement(const struct value *value, const struct placement *placement);

/* Formats into `value`, which the setting then points to. A NULL mark deletes. */
struct setting mark_setting(struct value *value, const char *mark);
struct setting number_setting(struct value *value, enum field field, uint64_t number);

/* NULL if there is none. */
const char *record_mark(const struct record *record);

int registry_read(struct client *client, const char *name, struct record *record);

/* Also EVB_NOT_FOUND, EVB_NEWER_FORMAT, and EVB_DAMAGED for an entry that is damaged or lost. */
int registry_find(struct client *client, const char *name, struct record *record,
                  struct placement *placement);

/* All at once if the guard's field has the guard's value, else EVB_BUSY. Works with memory full. */
int registry_change(struct client *client, const char *name, struct setting guard,
                    const struct setting *settings, size_t count);

/* Copies are written after a filter is published, and deleted (NULL) before it is withdrawn. */
int registry_write_copies(struct client *client, const char *name,
                          const struct placement *placement);
int registry_read_copy(struct client *client, const char *name, struct value *copy);

struct names {
    char **names;
    size_t count;
};

/* In byte order, lost filters included. Free them whatever the result. */
int registry_names(struct client *client, struct names *names);
void registry_free_names(struct names *names);

#endif
