/* What the server was started with. Nothing changes once clients are accepted. */
#ifndef SETTINGS_H
#define SETTINGS_H

#include "input/request.h"

struct settings {
    struct serving options; /* with the defaults filled in */
    const char *password;   /* NULL if none is needed */
    bool allows_flush;
    evb_store *store;
    uint64_t max_maps;    /* of open filters */
    uint64_t max_threads; /* that run commands */
    uint64_t started_ms;  /* by now_ms() */
};

extern struct settings settings;

/* Also fits the clients, threads and open filters to the limits on descriptors and maps. */
enum status settings_read(const struct request *request);

#endif
