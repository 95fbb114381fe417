/* What one client has said so far, and the replies that it has still to get. */
#ifndef SESSION_H
#define SESSION_H

#include "commands/claims.h"
#include "resp/parse.h"
#include "resp/reply.h"

/* Adds or checks of one filter that follow each other, to go to the library in one call. */
struct gathered {
    evb_key name;
    bool adds;
    struct buffer keys;    /* of evb_key */
    struct buffer lengths; /* of size_t: each command's array, or 0 if it answers with one value */
    struct buffer answers; /* of bool */
};

struct transaction {
    bool open;
    bool refused;
    bool has_first_adds;
    size_t count;
    struct replies requests; /* which have the form of replies */
    struct claim claim;
};

/* See pausing.h. */
struct pause {
    bool waiting;
    size_t looked_at; /* bytes from the present request on, for which it will not pause again */
    char *timeout;    /* the message, if the wait has run out */
};

struct session {
    uint64_t id;
    char *name; /* these three are optional, and come from the client */
    char *library;
    char *library_version;
    bool authenticated;
    bool ended; /* nothing more is run, and the connection closes once the replies are out */
    struct replies out;
    struct parser parser;
    struct gathered batch;
    struct transaction transaction;
    struct pause pause;
    struct claim *claim; /* what it is running under, if anything */
};

void session_open(struct session *session);
void session_close(struct session *session);
void session_end_transaction(struct session *session);

/* A limit on bytes, lowered while the password has not been given. */
size_t session_limit(const struct session *session, uint64_t limit);

/* Whether it has more unread replies than it may. */
bool session_overflows(const struct session *session);

/* Commands get a little time to finish. After that, long ones must give up and none begins. */
void sessions_stop(void);
bool sessions_must_stop(void);

uint64_t sessions_open(void);
uint64_t sessions_ever(void);
uint64_t commands_ever(void);
void commands_count_in(uint64_t commands);

/* Takes the whole requests out of `input`, and puts their replies, unless it has to pause. */
void dispatch_requests(struct session *session, struct buffer *input);

#endif
