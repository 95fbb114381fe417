/*
 * Replaces getaddrinfo() for the whole program, so that no test asks a name server. Any name under
 * .test leads to 127.0.0.2, 127.0.0.1 and 127.0.0.3, of which servers listen on the second.
 * Looking up any other name fails the test.
 */
#ifndef TEST_NAMES_H
#define TEST_NAMES_H

#include "servers.h"

/* evb_store_open() for a URL that printf() makes. */
__attribute__((format(printf, 2, 3))) int open_at(evb_store **store, const char *format, ...);

/* Makes a filter with keys on every master, finds them, drops it and closes the store. */
void use_and_close(evb_store *store);

#endif
