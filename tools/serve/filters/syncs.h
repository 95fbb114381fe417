/* Putting the clients' changes on disk: those of a few filters one by one, else all at once. */
#ifndef SYNCS_H
#define SYNCS_H

#include "filters/handles.h"

/* Call it after an add or a remove, before the reply goes out. */
void note_change(struct handle *handle);

/* Also lets go of the filters that are gone. Logs each failure. */
enum status sync_changes(void);

/* Closes every filter, and leaves clean those that no other process writes. */
enum status sync_and_close(void);

#endif
