/*
 * Exports on their way out or in, each in a nameless temporary file. They belong to no
 * connection, since a client with a pool may send each chunk on another.
 */
#ifndef TRANSFERS_H
#define TRANSFERS_H

#include "filters/handles.h"

enum {
    MAX_TRANSFERS = 16,
    TRANSFER_IDLE_MS = 60000
};

struct transfer {
    struct name name;
    bool incoming;
    uint64_t client; /* that used it last */
    int fd;
    uint64_t size;
    uint64_t received;
    uint64_t used_ms;
    bool in_use;
    bool open;
};

/* With an empty file. It ends the client's earlier one for the name. NULL with errno set. */
struct transfer *transfer_begin(const char *name, bool incoming, uint64_t client);

/* The client's own if it has one, else the one that was used last. NULL if there is none. */
struct transfer *transfer_resume(const char *name, bool incoming, uint64_t client);

/* One of these must follow either of those. */
void transfer_pause(struct transfer *transfer);
void transfer_end(struct transfer *transfer);

void transfers_end_idle(void);

#endif
