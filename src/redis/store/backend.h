/* The back end that keeps filters on Redis or Valkey. Built only with EVB_WITH_REDIS. */
#ifndef EVB_REDIS_BACKEND_H
#define EVB_REDIS_BACKEND_H

#include "backend/backend.h"

int redis_store_open(const char *url, evb_store **store);

#endif
