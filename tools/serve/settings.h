/* What the server was started with. Nothing changes once clients are accepted. */
#ifndef SETTINGS_H
#define SETTINGS_H

#include "input/request.h"

struct settings {
    struct serving options; /* with the defaults filled in */
    const char *password;   /* NULL if none is needed */
    bool allows_flush;
    bool read_only;
    evb_store *store;
    uint64_t max_maps;    /* of open filters */
    uint64_t max_resting; /* filters that are open but not mapped */
    uint64_t max_threads; /* that run commands */
    uint64_t started_ms;  /* by now_ms() */
};

extern struct settings settings;

/* 0 if it has only a Unix socket. */
static inline unsigned settings_port(void)
{
    return settings.options.port == NO_PORT ? 0 : (unsigned)settings.options.port;
}

/* Also fits the clients, threads and open filters to the limits on descriptors and maps. */
enum status settings_read(const struct request *request);

#endif
