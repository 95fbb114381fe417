#include "commands/transaction.h"

#include "commands/isolation.h"
#include "commands/stats.h"
#include "common/message.h"
#include "filters/held.h"
#include "settings.h"

void run_multi(struct session *session, struct words_in words)
{
    (void)words;
    if (session->transaction.open)
        put_error(&session->out, "ERR MULTI calls can not be nested");
    else
        put_status(&session->out, "OK");
    session->transaction.open = true;
}

void transaction_queue(struct session *session, const struct command *command,
                       struct words_in words)
{
    struct transaction *transaction = &session->transaction;
    struct buffer *requests = &transaction->requests.buffer;
    if (requests->end <= settings.options.max_request) {
        put_array(&transaction->requests, words.count);
        for (size_t i = 0; i < words.count; i++)
            put_bytes(&transaction->requests, words.at[i].data, words.at[i].size);
        transaction->count++;
        claim_add_command(&transaction->claim, command, words);
    }
    if (requests->end > settings.options.max_request || requests->failed) {
        transaction->refused = true;
        put_error(&session->out, "ERR the transaction is too large; see --max-request");
        stats_note_rejection(&session->out, command);
    } else {
        put_status(&session->out, "QUEUED");
    }
}

void run_discard(struct session *session, struct words_in words)
{
    (void)words;
    if (session->transaction.open)
        put_status(&session->out, "OK");
    else
        put_error(&session->out, "ERR DISCARD without MULTI");
    session_end_transaction(session);
}

void transaction_abort(struct session *session, const char *reason)
{
    put_error(&session->out, "EXECABORT Transaction discarded because of: %s", reason);
    session_end_transaction(session);
}

/* Past --max-output the client gets no reply, but its transaction must not be left half done. */
static void run_unanswered(struct session *session, const struct command *command,
                           struct words_in words)
{
    struct buffer *out = &session->out.buffer;
    size_t size = buffer_size(out);
    if (command->flags & WRITES)
        run_isolated(session, command, words);
    out->end = out->start + size;
}

static void run_queued(struct session *session)
{
    struct buffer *requests = &session->transaction.requests.buffer;
    put_array(&session->out, session->transaction.count);
    for (size_t at = 0; at < requests->end;) {
        if (sessions_must_stop()) {
            say("warning: stopping in the middle of a transaction; the commands that ran are kept, "
                "and the rest will not run");
            session->ended = true;
            break;
        }
        struct parsed request =
            parse_request(&session->parser, requests->bytes + at, requests->end - at, SIZE_MAX);
        if (!request.size) {
            session->out.buffer.failed = true;
            break;
        }
        const struct command *command = find_command(request.words.at[0]);
        if (session_overflows(session))
            run_unanswered(session, command, request.words);
        else
            run_isolated(session, command, request.words);
        at += request.size;
    }
    batch_finish(session);
}

void run_exec(struct session *session, struct words_in words)
{
    (void)words;
    struct transaction *transaction = &session->transaction;
    const char *refusal = NULL;
    transaction->claim.indivisible = true;
    if (!transaction->open) {
        put_error(&session->out, "ERR EXEC without MULTI");
    } else if (transaction->refused) {
        put_error(&session->out, "EXECABORT Transaction discarded because of previous errors.");
    } else if ((refusal = isolation_begin(session, &transaction->claim))) {
        transaction_abort(session, refusal);
    } else {
        struct holder holder;
        holding_begin(&holder);
        run_queued(session);
        holding_end();
        isolation_end(session, &transaction->claim);
    }
    session_end_transaction(session);
}
