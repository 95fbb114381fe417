#include "backend/backend.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

int store_new(const struct backend *backend, const char *location, void *state, evb_store **store)
{
    size_t size = strlen(location) + 1;
    *store = malloc(sizeof **store + size);
    if (!*store)
        return fail_memory();
    **store = (evb_store){.backend = backend, .state = state};
    memcpy((*store)->location, location, size);
    return 0;
}
