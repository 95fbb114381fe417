/* What a location and the environment say about reaching a server. */
#ifndef EVB_REDIS_URL_H
#define EVB_REDIS_URL_H

#include <stdbool.h>
#include <stddef.h>

enum {
    HOST_BYTES = 256
};

struct address {
    char host[HOST_BYTES]; /* or the path of a Unix socket */
    int port;              /* 0 for a Unix socket */
};

static inline bool is_socket_path(const struct address *address)
{
    return !address->port;
}

/* "%.0d" prints nothing for 0. */
#define fail_at_address(address, code, format, ...)                                                \
    fail(code, "%s%s%.0d: " format, (address)->host, (address)->port ? ":" : "", (address)->port,  \
         ##__VA_ARGS__)

struct url {
    struct address address;
    struct trust *trust; /* NULL without TLS */
    int database;
    char *user;     /* NULL for the default user */
    char *password; /* NULL for none */
    char *shown;    /* the URL without its password */
    int limit_ms;   /* how long a call may go without progress */
};

/*
 * The scheme is redis, rediss or unix.
 * No message quotes the text, as a mistyped URL can have its password anywhere.
 */
int url_parse(const char *text, struct url *url);
void url_free(struct url *url);

#endif
