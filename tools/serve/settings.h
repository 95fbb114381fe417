/* What the server was started with. Nothing changes once clients are accepted. */
#ifndef SETTINGS_H
#define SETTINGS_H

#include "input/request.h"

struct settings {
    struct serving options; /* with the defaults filled in */
    const char *password;   /* NULL if none is needed */
    bool allows_flush;
    evb_store *store;
    size_t max_handles;
    uint64_t started_ms; /* by now_ms() */
};

extern struct settings settings;

/* Also fits the clients and the open filters to the limit on descriptors. */
enum status settings_read(const struct request *request);

#endif
