/* Ending in good order on SIGINT, SIGTERM or SIGHUP. */
#ifndef STOP_H
#define STOP_H

#include <stdbool.h>
#include <stdint.h>

#include "common/message.h"

/* From now on those signals only ask to stop. One that comes a second or more later kills. */
enum status stop_on_signals(void);

/* Instead: those signals delete this file, then kill. NULL for no file. */
void unlink_on_signals(const char *path);

int stop_fd(void); /* readable once a stop was asked for */
void stop_ask(void);
bool stop_wait(uint64_t ms); /* true as soon as a stop was asked for */
bool stop_signalled(void);

/* Ends the process by the signal that asked, if any, so that its parent sees the cause. */
void stop_raise(void);

/* For a command whose normal end is a signal. */
void stop_forget(void);

#endif
