/* From a client's bytes to its commands, which are refused, queued in a transaction or run. */
#ifndef DISPATCH_H
#define DISPATCH_H

#include "commands/session.h"

/* Takes the whole requests out of `input`. */
void dispatch_requests(struct session *session, struct buffer *input);

#endif
