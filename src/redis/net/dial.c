#include "redis/net/dial.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"

bool await_socket(int fd, short events, int64_t deadline)
{
    for (int64_t left; (left = deadline - steady_ms()) > 0;)
        if (poll(&(struct pollfd){fd, events, 0}, 1, (int)left) > 0)
            return true;
    return false;
}

/* The probes find a peer that vanished, and keep a load balancer from forgetting an idle one. */
static void tune_tcp(int fd)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},   {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 15}, {IPPROTO_TCP, TCP_KEEPINTVL, 5},
        {IPPROTO_TCP, TCP_KEEPCNT, 3},
    };
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        (void)setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

/* The socket, or -1 with errno set. */
static int connect_to(const struct sockaddr *peer, socklen_t size, int64_t deadline)
{
    int fd = socket(peer->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (peer->sa_family != AF_UNIX)
        tune_tcp(fd);
    int cause = connect(fd, peer, size) == 0 ? 0 : errno;
    if (cause == EINPROGRESS) {
        cause = ETIMEDOUT;
        if (await_socket(fd, POLLOUT, deadline))
            (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    }
    if (!cause)
        return fd;
    (void)close(fd);
    errno = cause;
    return -1;
}

static int dial_each(const struct address *address, const struct addrinfo *peers, int64_t deadline,
                     greet_fn *greet, void *context)
{
    int untried = 0;
    for (const struct addrinfo *peer = peers; peer; peer = peer->ai_next)
        untried++;
    int code = 0;
    bool reached = false; /* what a server said tells more than an address where none listens */
    for (const struct addrinfo *peer = peers; peer; peer = peer->ai_next) {
        int64_t now = steady_ms();
        int64_t until = now + (deadline - now) / untried--;
        int fd = connect_to(peer->ai_addr, peer->ai_addrlen, until);
        if (fd >= 0)
            code = greet(context, fd, until);
        else if (!reached)
            code = fail_at_address(address, EVB_UNAVAILABLE, "cannot connect: %m");
        reached |= fd >= 0;
        if (code != EVB_UNAVAILABLE)
            break;
    }
    return code;
}

int dial(const struct address *address, int wait_ms, greet_fn *greet, void *context)
{
    if (is_socket_path(address)) {
        struct sockaddr_un path = {.sun_family = AF_UNIX};
        memcpy(path.sun_path, address->host, sizeof path.sun_path - 1);
        struct addrinfo peer = {.ai_addr = (struct sockaddr *)&path, .ai_addrlen = sizeof path};
        return dial_each(address, &peer, steady_ms() + wait_ms, greet, context);
    }
    char port[16];
    (void)snprintf(port, sizeof port, "%d", address->port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *peers = NULL;
    int code = getaddrinfo(address->host, port, &wanted, &peers);
    if (code)
        return fail_at_address(address, EVB_UNAVAILABLE, "cannot connect: %s", gai_strerror(code));
    code = dial_each(address, peers, steady_ms() + wait_ms, greet, context);
    freeaddrinfo(peers);
    return code;
}
