/*
 * One thread, the leader, waits for events and serves each client in turn, which is the fastest way
 * for calls that take nanoseconds. But any call can meet a lock, the disk or a filter that must
 * grow. So the main thread watches, and if a turn lasts a few milliseconds it starts a new leader.
 * The old one finishes the turn, hands its client back and ends. There are no more threads than the
 * descriptors allow. Once no client is ready, another makes the commit that paused ones wait for.
 */
#ifndef LOOP_H
#define LOOP_H

#include <event2/event.h>
#include <stdbool.h>

#include "common/message.h"

/* Call it before any thread starts, as it blocks the signals that it takes. */
enum status loop_open(void);
struct event_base *loop_base(void);

/* Takes over a socket that does not block. For the leader. */
void loop_add_client(int fd, bool uses_tls);

/* Until SIGTERM, SIGINT or SIGHUP. No command is running when it returns. */
enum status loop_run(void);

/* Says where it listens, once all are open. */
enum status listeners_open(void);
void listeners_close(void);

#endif
