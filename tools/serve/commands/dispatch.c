/* From a client's bytes to its commands, which are refused, queued in a transaction or run. */
#include <stdatomic.h>

#include "commands/isolation.h"
#include "commands/pausing.h"
#include "commands/stats.h"
#include "commands/transaction.h"
#include "common/units.h"
#include "settings.h"

static void refuse(struct session *session, const struct command *command, struct words_in words)
{
    static const char NOAUTH[] = "NOAUTH Authentication required.";
    batch_finish(session);
    session->transaction.refused = session->transaction.open;
    /* A web page can make a browser send a request here, with commands in its body. */
    if (is_word(words.at[0], "post") || is_word(words.at[0], "host:"))
        session->ended = true;
    else if (!command)
        refuse_unknown(&session->out, words);
    else if (command->run == run_exec)
        transaction_abort(session, words.count > 1 ? "wrong number of arguments for 'exec' command"
                                                   : NOAUTH);
    else if (!takes_count(command, words.count))
        refuse_count(&session->out, command->name);
    else if (!session->authenticated)
        put_error(&session->out, "%s", NOAUTH);
    else
        put_error(&session->out, "READONLY You can't write against a read only replica.");
    stats_note_rejection(&session->out, command);
}

static void take(struct session *session, struct words_in words, struct ahead *ahead)
{
    const struct command *command = find_command(words.at[0]);
    if (!command || !takes_count(command, words.count) ||
        !(session->authenticated || command->flags & FOR_STRANGERS) ||
        (command->flags & WRITES && settings.read_only))
        refuse(session, command, words);
    else if ((command->flags & CHANGES_KEYS || command->run == run_exec) &&
             pause_or_refuse(session, command, words, ahead))
        return;
    else if (session->transaction.open && !(command->flags & NEVER_QUEUED))
        transaction_queue(session, command, words);
    else
        run_isolated(session, command, words);
}

/* MIGRATE reads no reply until it has sent everything, so closing would hide this one. */
static bool refuses_large_load(struct session *session, evb_key word)
{
    const struct command *command = find_command(word);
    if (!command || !(command->flags & LOADS) || !session->authenticated)
        return false;
    batch_finish(session);
    session->transaction.refused = session->transaction.open;
    put_error(&session->out,
              "ERR the request is larger than --max-request, which is %s; raise that, or send the "
              "filter in smaller pieces with BF.SCANDUMP and BF.LOADCHUNK",
              readable_bytes(settings.options.max_request).text);
    stats_note_rejection(&session->out, command);
    return true;
}

void dispatch_requests(struct session *session, struct buffer *input)
{
    size_t used = 0;
    struct parsed request = {0};
    struct ahead ahead = {.ready = {"", 0}};
    struct pause *pause = &session->pause;
    pause->waiting = false;
    while (!session->ended && !session_overflows(session)) {
        char *start = input->bytes + input->start + used;
        size_t size = buffer_size(input) - used;
        size_t most = session_limit(session, settings.options.max_request);
        request = parse_request(&session->parser, start, size, most);
        if (request.problem &&
            refuses_large_load(session, oversized_command(request, start, size, most)))
            request = skip_request(&session->parser, start, size);
        if (!request.size)
            break;
        ahead.bytes = start;
        ahead.size = size;
        if (request.words.count)
            take(session, request.words, &ahead);
        if (pause->waiting)
            break;
        pause->looked_at -= pause->looked_at < request.size ? pause->looked_at : request.size;
        used += request.size;
    }
    batch_finish(session);
    stats_flush();
    if (request.problem) {
        put_error(&session->out, "ERR Protocol error: %s", request.problem);
        session->ended = true;
    }
    buffer_empty(&session->parser.words);
    buffer_use(input, used);
    atomic_store_explicit(&session->shown.input_bytes, buffer_size(input), memory_order_relaxed);
    atomic_store_explicit(&session->shown.input_capacity, input->capacity, memory_order_relaxed);
}
