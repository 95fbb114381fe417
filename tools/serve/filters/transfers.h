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
    uint64_t client;    /* that used it last */
    uint64_t filter_id; /* of a dump */
    uint64_t size;
    uint64_t position; /* where the next chunk starts */
    uint64_t used_ms;
    int fd;
    bool incoming;
    bool in_use;
    bool open;
};

/* With an empty file. It ends the client's earlier one for the name. NULL with errno set. */
struct transfer *transfer_begin(const char *name, bool incoming, uint64_t client);

/* Prefers one at that position, then the client's own, then the one used last. NULL if none. */
struct transfer *transfer_resume(const char *name, bool incoming, uint64_t client,
                                 uint64_t position);

/*
 * Gives this export to the filter's other dumps that have sent none of theirs. Their clients cannot
 * be told apart, and none may get one that lacks a key from before it asked.
 */
void transfer_share(const struct transfer *dump);

/* One of these must follow either of those. */
void transfer_pause(struct transfer *transfer);
void transfer_end(struct transfer *transfer);

void transfers_end_idle(void);

#endif
