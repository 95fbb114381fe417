/* Open filters by name. Only those used last stay open, as each has a descriptor and maps. */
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
    struct name name; /* first, as the tree compares it */
    evb_filter *filter;
    uint64_t id;
    bool counting;
    bool dynamic;
    _Atomic uint64_t changes; /* raise it after an add or a remove */

    _Atomic uint64_t synced_changes;
    _Atomic uint64_t generation;
    size_t segments;
    uint64_t bytes;
    unsigned users;
    bool left_to_sync; /* retired and large, so the next sync closes it */
    bool retired;      /* out of the tree; its last user closes it */
    struct link by_use;
};

/* The filter that has the name now, to be released. A name that is not valid is EVB_NOT_FOUND. */
int handle_acquire(const char *name, struct handle **handle);

/* May close the filter, so read evb_last_error() first. NULL is ignored. */
void handle_release(struct handle *handle);

/* Lets go of what was dropped or renamed under this name, and so of its disk space. */
void handle_forget(const char *name);

/* Syncs every filter that has changed, and lets go of those that are gone. Logs each failure. */
enum status handles_sync_all(void);
enum status handles_close_all(void);

size_t handles_open(void);

#endif
