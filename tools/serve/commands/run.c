/* Running one command: after the batch before it, under its claim, and counted. */
#include <stdatomic.h>

#include "commands/isolation.h"
#include "commands/stats.h"

void run_isolated(struct session *session, const struct command *command, struct words_in words)
{
    if (!(command->flags & GATHERS))
        batch_finish(session);
    atomic_store_explicit(&session->shown.command, command, memory_order_relaxed);
    stats_begin(command, words.count);
    if (command->flags & GATHERS) {
        command->run(session, words);
        return;
    }
    struct claim claim = {0};
    claim_add_command(&claim, command, words);
    const char *refusal = isolation_begin(session, &claim);
    if (refusal) {
        put_error(&session->out, "ERR %s", refusal);
    } else {
        command->run(session, words);
        isolation_end(session, &claim);
    }
    claim_free(&claim);
    stats_note_failure(&session->out, command);
    stats_end(command);
}
