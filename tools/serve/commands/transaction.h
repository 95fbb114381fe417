/* The commands between MULTI and EXEC. Those three themselves are in command.h. */
#ifndef TRANSACTION_H
#define TRANSACTION_H

#include "commands/table.h"

void transaction_queue(struct session *session, const struct command *command,
                       struct words_in words);

/* For an EXEC that is refused, which ends the transaction in Redis too. Puts the error. */
void transaction_abort(struct session *session, const char *reason);

#endif
