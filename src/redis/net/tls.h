/* TLS on a socket that never blocks. Nothing here raises SIGPIPE, and any thread may fork. */
#ifndef EVB_REDIS_TLS_H
#define EVB_REDIS_TLS_H

#include <stdint.h>
#include <sys/types.h>

#include "redis/net/url.h"

/*
 * Whom a store trusts: the certificates in $EVERBLOOM_REDIS_CA, else the system's. And what it
 * shows to a server that asks: $EVERBLOOM_REDIS_CERT, with $EVERBLOOM_REDIS_KEY.
 */
struct trust;

int trust_load(struct trust **trust);
void trust_free(struct trust *trust);

struct tls;

/*
 * Shakes hands, and requires a trusted certificate for the address's host name or IP address. For
 * an IP address, one for the URL's host name will do too.
 */
int tls_start(const struct url *url, const struct address *address, int fd, int64_t deadline,
              struct tls **tls);
/*
 * For a first request that failed with `code`. With TLS 1.3 only that shows that the server has
 * refused our certificate, or its lack, and this then says so.
 */
int tls_explain(const struct tls *tls, int code);
/* Sends nothing and leaves the socket open. */
void tls_free(struct tls *tls);

/*
 * As send() and recv(), but errno is EAGAIN, or else tls_problem() has the reason. The server can
 * read no byte that tls_send() has not counted. After EAGAIN, offer it the same bytes or more.
 */
ssize_t tls_send(struct tls *tls, const void *bytes, size_t size);
ssize_t tls_receive(struct tls *tls, void *bytes, size_t size);
const char *tls_problem(const struct tls *tls);

#endif
