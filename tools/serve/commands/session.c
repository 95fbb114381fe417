#include "commands/session.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/clock.h"
#include "settings.h"

/* Whoever has not given the password cannot make us hold much. */
enum {
    MAX_STRANGER_BYTES = 16 << 10
};

enum {
    MS_TO_FINISH = 2000
};

static _Atomic uint64_t stop_ms;
static _Atomic uint64_t open_count;
static _Atomic uint64_t last_id;
static _Atomic uint64_t command_count;

void sessions_stop(void)
{
    stop_ms = now_ms() + MS_TO_FINISH;
}

bool sessions_must_stop(void)
{
    return stop_ms && now_ms() >= stop_ms;
}

uint64_t sessions_open(void)
{
    return open_count;
}

uint64_t sessions_ever(void)
{
    return last_id;
}

uint64_t commands_ever(void)
{
    return command_count;
}

void commands_count_in(uint64_t commands)
{
    command_count += commands;
}

void session_open(struct session *session)
{
    *session = (struct session){.id = ++last_id, .authenticated = !settings.password};
    open_count++;
}

void session_end_transaction(struct session *session)
{
    free(session->transaction.requests.buffer.bytes);
    claim_free(&session->transaction.claim);
    session->transaction = (struct transaction){0};
}

void session_close(struct session *session)
{
    free(session->name);
    free(session->pause.timeout);
    free(session->library);
    free(session->library_version);
    free(session->out.buffer.bytes);
    free(session->parser.words.bytes);
    free(session->batch.keys.bytes);
    free(session->batch.lengths.bytes);
    free(session->batch.answers.bytes);
    session_end_transaction(session);
    open_count--;
}

size_t session_limit(const struct session *session, uint64_t limit)
{
    return session->authenticated || limit < MAX_STRANGER_BYTES ? limit : MAX_STRANGER_BYTES;
}

bool session_overflows(const struct session *session)
{
    return buffer_size(&session->out.buffer) > session_limit(session, settings.options.max_output);
}
