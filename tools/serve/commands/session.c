#include "commands/session.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "settings.h"

/* Whoever has not given the password cannot make us hold much. */
enum {
    MAX_STRANGER_BYTES = 16 << 10
};

static _Atomic uint64_t open_count;
static _Atomic uint64_t last_id;
static _Atomic uint64_t command_count;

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

void session_close(struct session *session)
{
    free(session->name);
    free(session->out.buffer.bytes);
    free(session->parser.words.bytes);
    free(session->batch.keys.bytes);
    free(session->batch.lengths.bytes);
    free(session->batch.answers.bytes);
    free(session->transaction.requests.buffer.bytes);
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
