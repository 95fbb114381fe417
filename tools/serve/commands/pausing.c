#include "commands/pausing.h"

#include <stdlib.h>

#include "commands/stats.h"
#include "commands/transaction.h"
#include "filters/first_adds.h"

/* Any other failure is left for the add itself to meet. A second timeout would double its wait. */
void keep_timeout(struct session *session, int code)
{
    if (code == EVB_TIMEOUT && !session->pause.timeout)
        session->pause.timeout = strdup(evb_last_error());
}

/* NULL unless the request is an add that needs a commit. */
static struct handle *find_unready(struct session *session, const struct command *command,
                                   struct words_in words, evb_key *ready)
{
    if (!command || !(command->flags & CHANGES_KEYS) || !takes_count(command, words.count))
        return NULL;
    evb_key name = words.at[1];
    if (name.size == ready->size && memcmp(name.data, ready->data, name.size) == 0)
        return NULL;
    struct handle *handle = NULL;
    keep_timeout(session, handle_acquire(name_of(name).text, &handle));
    if (handle && handle->shares_commit)
        return handle;
    handle_release(handle);
    *ready = name;
    return NULL;
}

/* Returns the bytes that it has looked at. Inline requests cannot be parsed twice. */
static size_t expect_adds_in(struct session *session, struct ahead ahead)
{
    struct parser parser = {0};
    size_t at = 0;
    for (bool has_room = true; has_room && at < ahead.size && ahead.bytes[at] == '*' &&
                               !session->pause.timeout && !sessions_must_stop();) {
        struct parsed request = parse_request(&parser, ahead.bytes + at, ahead.size - at, SIZE_MAX);
        if (!request.size)
            break;
        at += request.size;
        const struct command *command =
            request.words.count ? find_command(request.words.at[0]) : NULL;
        struct handle *handle = find_unready(session, command, request.words, &ahead.ready);
        has_room = !handle || expect_add(handle, session);
    }
    free(parser.words.bytes);
    return at;
}

/* In a transaction it is EXEC that pauses. */
static bool begin_pause(struct session *session, const struct command *command,
                        struct words_in words, struct ahead *ahead)
{
    struct transaction *transaction = &session->transaction;
    struct buffer *queued = &transaction->requests.buffer;
    if (command->run == run_exec && transaction->has_first_adds && !transaction->refused) {
        transaction->has_first_adds = false;
        (void)expect_adds_in(session, (struct ahead){queued->bytes, queued->end, {"", 0}});
        return true;
    }
    if (transaction->has_first_adds || (!transaction->open && session->pause.looked_at))
        return false;
    struct handle *handle = find_unready(session, command, words, &ahead->ready);
    if (!handle)
        return false;
    handle_release(handle);
    transaction->has_first_adds = transaction->open;
    if (!transaction->open)
        session->pause.looked_at = expect_adds_in(session, *ahead);
    return !transaction->open && session->pause.looked_at;
}

bool pause_or_refuse(struct session *session, const struct command *command, struct words_in words,
                     struct ahead *ahead)
{
    struct pause *pause = &session->pause;
    if (!pause->timeout && !session->out.timed_out && ahead->bytes[0] == '*')
        pause->waiting = begin_pause(session, command, words, ahead);
    if (pause->waiting || !pause->timeout)
        return pause->waiting;
    batch_finish(session);
    session->out.timed_out = true;
    session->transaction.refused = session->transaction.open;
    if (command->run == run_exec)
        transaction_abort(session, pause->timeout);
    else
        put_error(&session->out, "ERR %s", pause->timeout);
    stats_note_rejection(&session->out, command);
    free(pause->timeout);
    pause->timeout = NULL;
    return true;
}
