/* Putting the clients' changes on disk: those of a few filters one by one, else all at once. */
#ifndef SYNCS_H
#define SYNCS_H

#include "filters/handles.h"

/* Call it after an add or a remove, before the reply goes out. */
void note_change(struct handle *handle);

/* Also lets go of the filters that are gone. Logs each failure. */
enum status sync_changes(void);

struct sync_state {
    uint64_t last_ms;   /* since 1970: every change before it is on disk */
    bool failed;        /* the last sync did */
    bool in_background; /* a client has asked for one that has not ended */
};

/* Until the first sync, `last_ms` is the time of the call to syncs_start(). */
void syncs_start(void);
struct sync_state sync_state(void);

/* Sets `in_background` until a sync has ended that began after this. */
void sync_expect(void);

/* Closes every filter, and leaves clean those that no other process writes. */
enum status sync_and_close(void);

#endif
