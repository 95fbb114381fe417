#include "redis/net/node.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "redis/net/tls.h"

/* hiredis moves its whole buffer down as it parses, so larger reads are slower. */
enum {
    READ_BYTES = 16384,
    KEPT_OUT_BYTES = 1 << 20
};

/* Redis 6.2 says "ERR Error running script (call to f_...): @user_script:1: ... -READONLY ...". */
static const char *unwrapped(const char *error)
{
    static const char wrapper[] = "ERR Error running script";
    const char *inner =
        strncmp(error, wrapper, sizeof wrapper - 1) == 0 ? strstr(error, ": -") : NULL;
    return inner ? inner + 3 : error;
}

bool is_refusal(const redisReply *reply, const char *kind)
{
    if (reply->type != REDIS_REPLY_ERROR)
        return false;
    const char *error = unwrapped(reply->str);
    size_t length = strlen(kind);
    return strncmp(error, kind, length) == 0 && (error[length] == ' ' || !error[length]);
}

int node_refused(const struct node *node, const redisReply *reply)
{
    static const struct {
        const char *kind;
        int code;
    } refusals[] = {
        {"TRYAGAIN", EVB_UNAVAILABLE},
        {"CLUSTERDOWN", EVB_UNAVAILABLE},
        {"LOADING", EVB_UNAVAILABLE},
        {"MASTERDOWN", EVB_UNAVAILABLE},
        {"BUSY", EVB_UNAVAILABLE},
        {"NOREPLICAS", EVB_UNAVAILABLE},
        {"READONLY", EVB_UNAVAILABLE},
        {"UNBLOCKED", EVB_UNAVAILABLE},
        {"OOM", EVB_NO_SPACE},
        {"NOPERM", EVB_READ_ONLY},
        {"NOAUTH", EVB_READ_ONLY},
        {"WRONGTYPE", EVB_DAMAGED},
        {"ERR unknown command", EVB_UNSUPPORTED},
    };
    int code = EVB_IO;
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        if (is_refusal(reply, refusals[i].kind))
            code = refusals[i].code;
    return fail_at(node, code, "the server says: %s", reply->str);
}

/* Only closes the descriptor, so a forked child may do this to its parent's connection. */
void node_close(struct node *node)
{
    if (node_is_open(node)) {
        tls_free(node->tls);
        (void)close(node->fd);
        hiredis.redisReaderFree(node->reader);
    }
    node->reader = NULL;
    node->tls = NULL;
    wire_free(&node->out);
    node->out_sent = 0;
    node->awaits_role = false;
    if (node->writes == WRITES_MADE)
        node->writes = WRITES_CUT_OFF;
}

/* For a send or a receive that gave -1. */
static int unless_blocked(const struct node *node, const char *action)
{
    if (errno == EAGAIN)
        return 0;
    return fail_at(node, EVB_UNAVAILABLE, "cannot %s: %s", action,
                   node->tls ? tls_problem(node->tls) : strerror(errno));
}

int node_send(struct node *node)
{
    if (node->out.failed)
        return fail_memory();
    while (node->out_sent < node->out.size) {
        const char *bytes = node->out.bytes + node->out_sent;
        size_t size = node->out.size - node->out_sent;
        ssize_t put = node->tls ? tls_send(node->tls, bytes, size)
                                : send(node->fd, bytes, size, MSG_NOSIGNAL);
        if (put < 0)
            return unless_blocked(node, "send");
        node->sent += (uint64_t)put;
        node->out_sent += (size_t)put;
    }
    node->out_sent = node->out.size = 0;
    if (node->out.capacity > KEPT_OUT_BYTES)
        wire_free(&node->out);
    return 0;
}

int node_receive(struct node *node, redisReply **reply)
{
    redisReader *reader = node->reader;
    *reply = NULL;
    while (hiredis.redisReaderGetReply(reader, (void **)reply) == REDIS_OK) {
        if (*reply)
            return 0;
        char bytes[READ_BYTES];
        ssize_t got = node->tls ? tls_receive(node->tls, bytes, sizeof bytes)
                                : recv(node->fd, bytes, sizeof bytes, 0);
        if (got < 0)
            return unless_blocked(node, "receive");
        if (got == 0)
            return fail_at(node, EVB_UNAVAILABLE, "the server closed the connection");
        hiredis.redisReaderFeed(reader, bytes, (size_t)got);
    }
    if (reader->err == REDIS_ERR_OOM)
        return fail_memory();
    return fail_at(node, EVB_IO, "the answer is not in the Redis protocol");
}

short node_events(const struct node *node)
{
    return node->out.size ? POLLIN | POLLOUT : POLLIN;
}

static int await_reply(struct node *node, int64_t deadline, redisReply **reply)
{
    for (;;) {
        int code = node_send(node);
        if (!code)
            code = node_receive(node, reply);
        if (code || *reply)
            return code;
        int64_t left = deadline - steady_ms();
        if (left <= 0)
            return fail_at(node, EVB_UNAVAILABLE, "the server does not answer");
        poll(&(struct pollfd){node->fd, node_events(node), 0}, 1, (int)left);
    }
}

static int exchange(struct node *node, int64_t deadline, redisReply **reply)
{
    int code = await_reply(node, deadline, reply);
    if (code)
        node_close(node);
    return code;
}

int node_call(struct node *node, int wait_ms, redisReply **reply)
{
    *reply = NULL;
    int code = exchange(node, steady_ms() + wait_ms, reply);
    if (!code && (*reply)->type == REDIS_REPLY_ERROR) {
        code = node_refused(node, *reply);
        hiredis.freeReplyObject(*reply);
        *reply = NULL;
    }
    return code;
}

static bool hello_says(const redisReply *hello, const char *field, const char *value)
{
    for (size_t i = 0; i + 1 < hello->elements; i += 2)
        if (hello->element[i]->str && strcmp(hello->element[i]->str, field) == 0)
            return hello->element[i + 1]->str && strcmp(hello->element[i + 1]->str, value) == 0;
    return false;
}

/* A cluster's replica redirects, but a lone one would answer "absent" from old bits. */
static int require_master(const struct node *node, const redisReply *hello)
{
    if (node->in_cluster || hello_says(hello, "role", "master"))
        return 0;
    return fail_at(node, EVB_UNAVAILABLE,
                   "the server is a replica or a sentinel; give the address of a master");
}

/* By HELLO, which every ACL user may send, unlike ROLE and INFO. */
void node_ask_role(struct node *node)
{
    node->awaits_role = node_is_open(node) && !node->in_cluster;
    if (node->awaits_role)
        wire_words(&node->out, "HELLO", "2");
}

int node_take_role(struct node *node, const redisReply *hello)
{
    node->awaits_role = false;
    return hello->type == REDIS_REPLY_ERROR ? node_refused(node, hello)
                                            : require_master(node, hello);
}

/* An error about HELLO may quote its arguments, so it is passed on only if they hold no secret. */
static int judge_hello(struct node *node, const struct url *url, const redisReply *hello)
{
    if (is_refusal(hello, "NOAUTH"))
        return fail_at(node, EVB_READ_ONLY,
                       "the server wants a password, in the URL or in EVERBLOOM_REDIS_PASSWORD");
    if (is_refusal(hello, "WRONGPASS"))
        return fail_at(node, EVB_READ_ONLY, "the server refused the user name or the password");
    if (is_refusal(hello, "ERR max number of clients"))
        return fail_at(node, EVB_UNAVAILABLE, "the server has too many clients");
    if (is_refusal(hello, "ERR unknown command"))
        return fail_at(node, EVB_UNSUPPORTED, "the server must be Valkey, or Redis 6.2 or later");
    if (hello->type == REDIS_REPLY_ERROR && !url->password)
        return node_refused(node, hello);
    if (hello->type != REDIS_REPLY_ARRAY)
        return fail_at(node, EVB_IO, "the server refused the connection");
    node->in_cluster = hello_says(hello, "mode", "cluster");
    return require_master(node, hello);
}

static int log_in(struct node *node, const struct url *url, int64_t deadline)
{
    if (url->user || url->password)
        wire_words(&node->out, "HELLO", "2", "AUTH", url->user ? url->user : "default",
                   url->password ? url->password : "");
    else
        wire_words(&node->out, "HELLO", "2");
    redisReply *hello = NULL;
    int code = await_reply(node, deadline, &hello);
    if (!code)
        code = judge_hello(node, url, hello);
    else if (node->tls)
        code = tls_explain(node->tls, code);
    else if (!is_socket_path(&node->address) && steady_ms() < deadline)
        code = fail(code, "%s; a TLS port needs rediss://", last_error());
    hiredis.freeReplyObject(hello);
    return code;
}

static int select_database(struct node *node, int database, int64_t deadline)
{
    wire_command(&node->out, 2);
    wire_text(&node->out, "SELECT");
    wire_number(&node->out, (uint64_t)database);
    redisReply *reply = NULL;
    int code = exchange(node, deadline, &reply);
    if (!code && is_refusal(reply, "ERR"))
        code = fail_at(node, EVB_UNSUPPORTED, "cannot use database %d: %s", database, reply->str);
    else if (!code && reply->type == REDIS_REPLY_ERROR)
        code = node_refused(node, reply);
    hiredis.freeReplyObject(reply);
    return code;
}

struct opening {
    struct node *node;
    const struct url *url;
};

static int greet(void *context, int fd, int64_t deadline)
{
    struct node *node = ((struct opening *)context)->node;
    const struct url *url = ((struct opening *)context)->url;
    node->fd = fd;
    node->reader = hiredis.redisReaderCreate();
    if (!node->reader) {
        (void)close(fd);
        return fail_memory();
    }
    int code = url->trust ? tls_start(url, &node->address, fd, deadline, &node->tls) : 0;
    if (!code)
        code = log_in(node, url, deadline);
    if (!code && url->database)
        code = select_database(node, url->database, deadline);
    if (code)
        node_close(node);
    return code;
}

/* Servers close idle connections. Finding that out by sending adds would leave them in doubt. */
static bool still_open(const struct node *node)
{
    char byte = 0;
    return recv(node->fd, &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

int node_open(struct node *node, const struct url *url, int wait_ms)
{
    if (node_is_open(node) && still_open(node))
        return 0;
    node_close(node);
    return dial(&node->address, wait_ms, greet, &(struct opening){node, url});
}
