/* Commands run under claims, so that a transaction is one step to the server's other clients. */
#ifndef ISOLATION_H
#define ISOLATION_H

#include "commands/table.h"

void claim_add_command(struct claim *claim, const struct command *command, struct words_in words);

/*
 * NULL if the work may begin, and then isolation_end() must follow. Otherwise it is why not. Within
 * another claim of the session, which must cover it, nothing more is taken.
 */
const char *isolation_begin(struct session *session, struct claim *claim);
void isolation_end(struct session *session, struct claim *claim);

/* In run.c. One that gathers is isolated later, with its batch. */
void run_isolated(struct session *session, const struct command *command, struct words_in words);

#endif
