/*
 * A client pauses before a filter's first add, until the event loop has made one commit for the
 * first adds of all clients. It looks ahead, so that the rest of its pipeline shares that commit.
 */
#ifndef PAUSING_H
#define PAUSING_H

#include "commands/table.h"

/* The input from the present request on. */
struct ahead {
    char *bytes;
    size_t size;
    evb_key ready; /* the last name that was found to need no commit */
};

/*
 * For a request that is about to be run or queued. True if it must not be: the session is paused,
 * or the wait has run out and the error is put.
 */
bool pause_or_refuse(struct session *session, const struct command *command, struct words_in words,
                     struct ahead *ahead);

/* Call it with the result of the commit, on that thread. */
void keep_timeout(struct session *session, int code);

#endif
