/* One client's socket. Reading and writing never wait, but running its commands may. */
#ifndef CONNECTION_H
#define CONNECTION_H

#include <openssl/ssl.h>

#include "commands/session.h"
#include "common/message.h"

struct connection {
    int fd;
    SSL *tls; /* optional */
    struct buffer input;
    struct session session;
    bool input_ended;
    bool output_ended;
    size_t ignored_bytes;   /* that came after the session ended */
    size_t timed_out_bytes; /* still to be read, of a pipeline in which a wait ran out */
};

/* What it waits for next. With none, close it. */
struct wishes {
    bool read;
    bool write;
    bool commit; /* of first adds; it goes with neither of the others */
};

/* Reads once, runs what has come, and writes what the socket takes. */
struct wishes connection_serve(struct connection *connection);

void connection_close(struct connection *connection);

/* Does nothing unless the settings name a certificate. */
enum status tls_load_certificate(void);

/* The handshake happens in its first reads. NULL if memory is short. */
SSL *tls_accept(int fd);

#endif
