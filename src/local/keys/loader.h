/* The bulk loader's entries in struct backend. */
#ifndef EVB_LOADER_H
#define EVB_LOADER_H

#include "backend/backend.h"

int local_loader_open(evb_filter *handle, uint64_t buffer_bytes, struct loader **loader);
int local_loader_add(struct loader *loader, const evb_key *keys, size_t count);
int local_loader_flush(struct loader *loader, uint64_t *bytes_written);
void local_loader_free(struct loader *loader);

#endif
