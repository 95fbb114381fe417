/*
 * How often each command ran, and for how long. Reading the clock costs a good part of an add, so
 * commands on items that follow each other in a pipeline are timed together, and share that time.
 */
#ifndef STATS_H
#define STATS_H

#include "commands/table.h"

struct command_stats {
    _Atomic uint64_t calls;
    _Atomic uint64_t ns;
    _Atomic uint64_t rejected; /* before it could run */
    _Atomic uint64_t failed;
};

const struct command_stats *stats_of(const struct command *command);

/* Around a command. One on items is counted only when another kind begins, or at stats_flush(). */
void stats_begin(const struct command *command, size_t words);
void stats_end(const struct command *command);

/* Before the thread leaves the session, with its batch finished. */
void stats_flush(void);

/* These take note of the error that was put last. The first does nothing if there is none. */
void stats_note_failure(struct replies *out, const struct command *command);
void stats_note_rejection(struct replies *out, const struct command *command);

struct traffic {
    _Atomic uint64_t bytes_in;
    _Atomic uint64_t bytes_out;
    _Atomic uint64_t rejected_connections;
};

extern struct traffic traffic;

#endif
