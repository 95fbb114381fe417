#include "commands/session.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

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

/* Also for their labels. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list sessions = EMPTY_LIST(sessions);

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

static void describe_end(int fd, bool own, char *text, size_t size)
{
    struct sockaddr_storage address = {0};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    char host[INET6_ADDRSTRLEN];
    char port[8];
    int failed = own ? getsockname(fd, any, &length) : getpeername(fd, any, &length);
    if (failed ||
        (any->sa_family != AF_UNIX && getnameinfo(any, length, host, sizeof host, port, sizeof port,
                                                  NI_NUMERICHOST | NI_NUMERICSERV)))
        (void)snprintf(text, size, "?:0");
    else if (any->sa_family != AF_UNIX)
        (void)snprintf(text, size, any->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

void session_open(struct session *session, int fd)
{
    uint64_t now = now_ms();
    *session = (struct session){.id = ++last_id,
                                .authenticated = !settings.password,
                                .shown = {fd, .opened_ms = now, .active_ms = now, .queued = -1}};
    describe_end(fd, false, session->shown.address, sizeof session->shown.address);
    describe_end(fd, true, session->shown.own_address, sizeof session->shown.own_address);
    pthread_mutex_lock(&mutex);
    list_append(&sessions, &session->by_id, session);
    pthread_mutex_unlock(&mutex);
    open_count++;
}

void session_show(struct session *session)
{
    const struct transaction *transaction = &session->transaction;
    struct shown *shown = &session->shown;
    int64_t queued = transaction->open ? (int64_t)transaction->count : -1;
    atomic_store_explicit(&shown->active_ms, now_ms(), memory_order_relaxed);
    atomic_store_explicit(&shown->queued, queued, memory_order_relaxed);
    atomic_store_explicit(&shown->unread_bytes, buffer_size(&session->out.buffer),
                          memory_order_relaxed);
    atomic_store_explicit(&shown->held_bytes,
                          session->out.buffer.capacity + transaction->requests.buffer.capacity,
                          memory_order_relaxed);
    atomic_store_explicit(&shown->resp3, session->out.resp3, memory_order_relaxed);
}

void session_set_label(char **label, char *text)
{
    pthread_mutex_lock(&mutex);
    free(*label);
    *label = text;
    pthread_mutex_unlock(&mutex);
}

void sessions_visit(void (*visit)(void *context, const struct session *session), void *context)
{
    pthread_mutex_lock(&mutex);
    for (const struct session *each = list_first(&sessions); each; each = list_next(&each->by_id))
        visit(context, each);
    pthread_mutex_unlock(&mutex);
}

void session_end_transaction(struct session *session)
{
    free(session->transaction.requests.buffer.bytes);
    claim_free(&session->transaction.claim);
    session->transaction = (struct transaction){0};
}

void session_close(struct session *session)
{
    pthread_mutex_lock(&mutex);
    list_remove(&session->by_id);
    pthread_mutex_unlock(&mutex);
    free(session->name);
    free(session->pause.timeout);
    free(session->library);
    free(session->library_version);
    free(session->out.buffer.bytes);
    free(session->parser.words.bytes);
    free(session->batch.keys.bytes);
    free(session->batch.calls.bytes);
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
