#include "net/connection.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands/stats.h"
#include "common/units.h"
#include "settings.h"

enum {
    LEAST_READ = 16 << 10, /* a whole TLS record, so that OpenSSL keeps none of it back */
    MOST_READ = 256 << 10  /* then the others have their turn */
};

enum outcome {
    MOVED,
    NEEDS_READ,
    NEEDS_WRITE,
    ENDED
};

static enum outcome tls_outcome(SSL *tls, int result)
{
    int error = SSL_get_error(tls, result);
    ERR_clear_error();
    return error == SSL_ERROR_NONE         ? MOVED
           : error == SSL_ERROR_WANT_READ  ? NEEDS_READ
           : error == SSL_ERROR_WANT_WRITE ? NEEDS_WRITE
                                           : ENDED;
}

static enum outcome socket_outcome(ssize_t result, enum outcome if_blocked, size_t *moved)
{
    *moved = result > 0 ? (size_t)result : 0;
    return result > 0                                          ? MOVED
           : result < 0 && (errno == EAGAIN || errno == EINTR) ? if_blocked
                                                               : ENDED;
}

static enum outcome receive(struct connection *connection)
{
    struct buffer *input = &connection->input;
    char *room = buffer_room(input, LEAST_READ);
    if (!room)
        return ENDED;
    size_t size = input->capacity - input->end;
    size = size < MOST_READ ? size : MOST_READ;
    size_t moved = 0;
    enum outcome outcome =
        connection->tls
            ? tls_outcome(connection->tls, SSL_read_ex(connection->tls, room, size, &moved))
            : socket_outcome(recv(connection->fd, room, size, 0), NEEDS_READ, &moved);
    input->end += moved;
    traffic.bytes_in += moved;
    if (moved == size && size < MOST_READ / 4) /* more was waiting, so take more next time */
        (void)buffer_room(input, 2 * size);
    return outcome;
}

static enum outcome transmit(struct connection *connection)
{
    struct buffer *output = &connection->session.out.buffer;
    enum outcome outcome = MOVED;
    while (outcome == MOVED && buffer_size(output)) {
        const char *bytes = output->bytes + output->start;
        size_t size = buffer_size(output);
        size_t moved = 0;
        outcome =
            connection->tls
                ? tls_outcome(connection->tls, SSL_write_ex(connection->tls, bytes, size, &moved))
                : socket_outcome(send(connection->fd, bytes, size, 0), NEEDS_WRITE, &moved);
        buffer_use(output, moved);
        traffic.bytes_out += moved;
    }
    return outcome;
}

/* Closing with input unread would reset the connection, and the client might lose its error. */
static bool keeps_ignoring(struct connection *connection)
{
    connection->ignored_bytes += buffer_size(&connection->input);
    buffer_empty(&connection->input);
    if (!connection->output_ended && !buffer_size(&connection->session.out.buffer)) {
        if (connection->tls)
            (void)tls_outcome(connection->tls, SSL_shutdown(connection->tls));
        (void)shutdown(connection->fd, SHUT_WR);
        connection->output_ended = true;
    }
    return connection->ignored_bytes / 2 <= settings.options.max_request + MOST_READ;
}

/* A pipeline that timed out ends with what had come by then, before the client could know. */
static void follow_timeout(struct connection *connection, size_t bytes_read)
{
    int unread = 0;
    (void)ioctl(connection->fd, FIONREAD, &unread);
    size_t left = connection->timed_out_bytes;
    left = !left ? (size_t)unread : left > bytes_read ? left - bytes_read : 0;
    connection->timed_out_bytes = left < (size_t)unread ? left : (size_t)unread;
    connection->session.out.timed_out = connection->timed_out_bytes > 0;
}

struct wishes connection_serve(struct connection *connection)
{
    struct session *session = &connection->session;
    size_t earlier_bytes = buffer_size(&connection->input);
    enum outcome received = session->pause.waiting    ? MOVED
                            : connection->input_ended ? ENDED
                                                      : receive(connection);
    connection->input_ended = received == ENDED;
    size_t bytes_read = buffer_size(&connection->input) - earlier_bytes;
    if (received == MOVED && !session->ended)
        dispatch_requests(session, &connection->input);
    if (session->out.timed_out)
        follow_timeout(connection, bytes_read);
    if (session->out.buffer.failed || session_overflows(session)) {
        if (session->pause.waiting) /* or its expected adds would never be taken */
            return (struct wishes){.commit = true};
        say("closing a connection with %s of replies that it has not read; see --max-output",
            readable_bytes(buffer_size(&session->out.buffer)).text);
        return (struct wishes){0};
    }
    enum outcome sent = transmit(connection);
    session_show(session);
    if (session->pause.waiting)
        return (struct wishes){.commit = true};
    if (sent == ENDED || (session->ended && !keeps_ignoring(connection)))
        return (struct wishes){0};
    return (struct wishes){.read = !connection->input_ended,
                           .write = sent == NEEDS_WRITE || received == NEEDS_WRITE};
}

void connection_close(struct connection *connection)
{
    SSL_free(connection->tls);
    (void)close(connection->fd);
    free(connection->input.bytes);
    session_close(&connection->session);
}
