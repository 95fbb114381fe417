/* Sockets to a server. They never block, and they close on exec. */
#ifndef EVB_REDIS_DIAL_H
#define EVB_REDIS_DIAL_H

#include "base/sys.h"
#include "redis/net/url.h"

/* Takes over a connected socket, and closes it if it fails. */
typedef int greet_fn(void *context, int fd, int64_t deadline);

/*
 * Tries each address of the host, with its share of the time, until `greet` gives anything but
 * EVB_UNAVAILABLE.
 */
int dial(const struct address *address, int wait_ms, greet_fn *greet, void *context);

/* Waits for the poll() events. False if the deadline came first. */
bool await_socket(int fd, short events, int64_t deadline);

static inline int64_t steady_ms(void)
{
    return (int64_t)sys_steady_ms();
}

#endif
