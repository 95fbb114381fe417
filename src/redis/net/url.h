/* What a location and the environment say about reaching a server. */
#ifndef EVB_REDIS_URL_H
#define EVB_REDIS_URL_H

#include <stddef.h>

enum {
    HOST_BYTES = 256
};

struct address {
    char host[HOST_BYTES];
    int port;
};

struct url {
    struct address address;
    char *user;     /* NULL for the default user */
    char *password; /* NULL for none */
    char *shown;    /* the URL without its password */
    int limit_ms;   /* how long a call may go without progress */
};

/* No message quotes the text, as a mistyped URL can have its password anywhere. */
int url_parse(const char *text, struct url *url);
void url_free(struct url *url);

#endif
