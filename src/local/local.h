/* The back end that keeps filters in a directory. */
#ifndef EVB_LOCAL_H
#define EVB_LOCAL_H

#include "backend/backend.h"

int local_store_open(const char *directory, evb_store **store);

#endif
