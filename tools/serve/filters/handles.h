/* Open filters by name. Only those used lately stay open, as each takes memory and maps. */
#ifndef HANDLES_H
#define HANDLES_H

#include <everbloom.h>
#include <stdatomic.h>

#include "common/message.h"
#include "list.h"

/* A client's word as a C string; empty, which no filter is called, if it cannot be a name. */
struct name {
    char text[EVB_MAX_NAME + 1];
};

struct name name_of(evb_key word);

/* FNV-1a, with its high bits folded into the low ones. */
static inline uint64_t hash_of_name(const char *name, size_t size)
{
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)name[i]) * UINT64_C(1099511628211);
    return hash ^ hash >> 32;
}

/* Not a code of the library's: the server is stopping, so long work was cut short. */
enum {
    STOPPED = -1
};

/* The library's last result, with its refusal of a name turned into EVB_NOT_FOUND. */
int missing_if_bad_name(int code);

/* Since 1970, as deadlines are. */
int64_t calendar_ms(void);

/* Clients see these kinds as cuckoo filters. */
static inline bool takes_removes(const evb_info *info)
{
    return info->kind == EVB_COUNTING || info->kind == EVB_DYNAMIC;
}

struct handle {
    struct link by_age;
    unsigned maps;
    struct handle *next; /* in its bucket */
    uint64_t hash;
    evb_filter *filter;
    uint64_t id;
    bool writable;
    bool counting;
    bool dynamic;
    bool only_rotates;         /* it never grows past the size that it was made for */
    atomic_bool shares_commit; /* its first add has yet to come, and needs one */
    bool retired;              /* out of the table; its last user closes it */
    bool rests;                /* see evb_rest() */
    bool large;
    bool was_used;
    unsigned users;
    _Atomic uint64_t generation;
    _Atomic uint64_t noted_in; /* the last period between syncs that it changed in */
    char name[];
};

enum status handles_start(void);

/* The filter that has the name now, to be released. A name that is not valid is EVB_NOT_FOUND. */
int handle_acquire(const char *name, struct handle **handle);

/* The same, but NULL if it is not open. */
struct handle *handle_if_open(const char *name);

/* Closing never waits for the disk. NULL is ignored. */
void handle_release(struct handle *handle);

/* Has the next command open the filter anew. */
void handle_retire(struct handle *handle);

/* These let go of what was dropped or renamed, and so of its disk space. */
void handle_forget(const char *name);
void handles_forget_gone(void);

void handles_close_all(void);

size_t handles_open(void);
bool handles_ever_writable(void);

#endif
