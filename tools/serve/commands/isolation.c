#include "commands/isolation.h"

void claim_add_command(struct claim *claim, const struct command *command, struct words_in words)
{
    enum use use = command->flags & WRITES ? WRITTEN : READ;
    size_t names = command->flags & ALL_KEYS ? words.count - 1 : command->flags & KEYED ? 1 : 0;
    for (size_t i = 1; i <= names; i++)
        claim_add_name(claim, words.at[i], use);
    if (command->flags & KEYED_THIRD && words.count > 2)
        claim_add_name(claim, words.at[2], use);
    if (command->flags & KEYSPACE)
        claim_add_all(claim, use);
    claim->indivisible |= names > 1 || claim->of_all == WRITTEN;
}

/* Any write may need the store's lock. Were each to try, a pipeline's waits would add up. */
const char *isolation_begin(struct session *session, struct claim *claim)
{
    if (session->out.timed_out && claim->most == WRITTEN)
        return "not tried, as a command before it in the pipeline gave up waiting for a lock; send "
               "it again";
    if (session->claim || !claim->most)
        return NULL;
    if (!claim_take(claim, !session->out.timed_out)) {
        session->out.timed_out = true;
        return "gave up waiting for another client that is using the same filters; try again, or "
               "start the server with a higher EVERBLOOM_LOCK_TIMEOUT";
    }
    if (sessions_must_stop()) {
        claim_give_back(claim);
        return "the server is stopping";
    }
    session->claim = claim;
    return NULL;
}

void isolation_end(struct session *session, struct claim *claim)
{
    if (session->claim != claim)
        return;
    claim_give_back(claim);
    session->claim = NULL;
}
