/* What one client has said so far, and the replies that it has still to get. */
#ifndef SESSION_H
#define SESSION_H

#include "commands/claims.h"
#include "resp/parse.h"
#include "resp/reply.h"

struct command;

/* One command of a batch. */
struct gathered_call {
    const struct command *command;
    size_t length; /* of its array, or 0 if it answers with one value */
};

/* Adds or checks of one filter that follow each other, to go to the library in one call. */
struct gathered {
    evb_key name;
    bool adds;
    struct buffer keys;    /* of evb_key */
    struct buffer calls;   /* of struct gathered_call */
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

/* What CLIENT LIST shows, which other threads read. */
struct shown {
    int fd;
    char address[64]; /* these two are empty on a Unix socket */
    char own_address[64];
    uint64_t opened_ms;
    _Atomic uint64_t active_ms;
    _Atomic(const struct command *) command; /* the last to run, if any */
    _Atomic int64_t queued;                  /* -1 outside a transaction */
    _Atomic size_t unread_bytes;
    _Atomic size_t held_bytes;  /* by the replies and the transaction */
    _Atomic size_t input_bytes; /* these two are as of the end of its last turn */
    _Atomic size_t input_capacity;
    _Atomic bool resp3;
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
    struct shown shown;
    struct link by_id;
};

void session_open(struct session *session, int fd);
void session_close(struct session *session);
void session_end_transaction(struct session *session);

/* Brings `shown` up to date. */
void session_show(struct session *session);

/* For a session's name or library. It takes over the text. */
void session_set_label(char **label, char *text);

/* Oldest first. `visit` may read the id, the labels and `shown`, and must not wait. */
void sessions_visit(void (*visit)(void *context, const struct session *session), void *context);

/* A limit on bytes, lowered while the password has not been given. */
size_t session_limit(const struct session *session, uint64_t limit);

/* Whether it has more unread replies than it may. */
bool session_overflows(const struct session *session);

/* Commands get a little time to finish. After that, long ones must give up and none begins. */
void sessions_stop(void);
bool sessions_must_stop(void);

uint64_t sessions_open(void);
uint64_t sessions_ever(void);

/* Takes the whole requests out of `input`, and puts their replies, unless it has to pause. */
void dispatch_requests(struct session *session, struct buffer *input);

#endif
