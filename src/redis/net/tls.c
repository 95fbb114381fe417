#include "redis/net/tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "redis/net/dial.h"

struct trust {
    SSL_CTX *context;
    BIO_METHOD *socket_calls;
};

struct tls {
    SSL *ssl;
    int fd;
    int socket_errno;  /* of the last call on the socket */
    size_t unfinished; /* the size of a write that must be repeated */
    const char *problem;
};

/*
 * A child would inherit OpenSSL's locks as other threads held them, so fork() waits until none of
 * ours is inside OpenSSL. `entrance` keeps new calls from starving it.
 */
static pthread_mutex_t entrance = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t inside = PTHREAD_RWLOCK_INITIALIZER;
static bool ready;

static void before_fork(void)
{
    pthread_mutex_lock(&entrance);
    pthread_rwlock_wrlock(&inside);
}

static void resume_parent(void)
{
    pthread_rwlock_unlock(&inside);
    pthread_mutex_unlock(&entrance);
}

static void start_child(void)
{
    pthread_rwlock_init(&inside, NULL); /* its owner is known by a thread id, which has changed */
    pthread_mutex_unlock(&entrance);
}

static void watch_forks(void)
{
    ready = pthread_atfork(before_fork, resume_parent, start_child) == 0;
}

static void enter_openssl(void)
{
    pthread_mutex_lock(&entrance);
    pthread_rwlock_rdlock(&inside);
    pthread_mutex_unlock(&entrance);
}

static void leave_openssl(void)
{
    pthread_rwlock_unlock(&inside);
}

/* Empties the thread's queue of errors, where the host program's own TLS would find them. */
static const char *take_reason(void)
{
    unsigned long error = ERR_peek_error();
    const char *reason = ERR_GET_LIB(error) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(error))
                                                           : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

/* OpenSSL's own socket calls use write(), which raises SIGPIPE. */
static int socket_write(BIO *bio, const char *bytes, int size)
{
    struct tls *tls = BIO_get_data(bio);
    ssize_t put = send(tls->fd, bytes, (size_t)size, MSG_NOSIGNAL);
    tls->socket_errno = put < 0 ? errno : 0;
    BIO_clear_retry_flags(bio);
    if (tls->socket_errno == EAGAIN)
        BIO_set_retry_write(bio);
    return (int)put;
}

static int socket_read(BIO *bio, char *bytes, int size)
{
    struct tls *tls = BIO_get_data(bio);
    ssize_t got = recv(tls->fd, bytes, (size_t)size, 0);
    tls->socket_errno = got < 0 ? errno : 0;
    BIO_clear_retry_flags(bio);
    if (tls->socket_errno == EAGAIN)
        BIO_set_retry_read(bio);
    return (int)got;
}

static long socket_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static int fill_trust(struct trust *trust)
{
    /* A program may close its filters, and so sync them, in an exit handler. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    ERR_clear_error();
    SSL_CTX *context = trust->context = SSL_CTX_new(TLS_client_method());
    BIO_METHOD *calls = trust->socket_calls = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "everbloom");
    if (!context || !calls)
        return fail(EVB_IO, "cannot start OpenSSL: %s", take_reason());
    BIO_meth_set_write(calls, socket_write);
    BIO_meth_set_read(calls, socket_read);
    BIO_meth_set_ctrl(calls, socket_control);

    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* A trusted certificate need not be a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);

    const char *file = getenv("EVERBLOOM_REDIS_CA");
    if (!file || !file[0])
        return SSL_CTX_set_default_verify_paths(context) ? 0 : fail_memory();
    if (SSL_CTX_load_verify_locations(context, file, NULL))
        return 0;
    return fail(EVB_INVALID, "EVERBLOOM_REDIS_CA must name a file of PEM certificates; %s: %s",
                file, take_reason());
}

int trust_load(struct trust **trust)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct trust *made = ready ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return fail_memory();
    enter_openssl();
    int code = fill_trust(made);
    leave_openssl();
    if (code)
        trust_free(made);
    else
        *trust = made;
    return code;
}

void trust_free(struct trust *trust)
{
    if (!trust)
        return;
    enter_openssl();
    SSL_CTX_free(trust->context);
    BIO_meth_free(trust->socket_calls);
    leave_openssl();
    free(trust);
}

/* Certificates and SNI have neither an IPv6 zone nor a final dot, and SNI has no IP address. */
static bool expect_host(SSL *ssl, struct address address)
{
    char *host = address.host;
    size_t length = strcspn(host, "%");
    host[length > 1 && host[length - 1] == '.' ? length - 1 : length] = '\0';
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    struct in6_addr number;
    if (inet_pton(AF_INET, host, &number) == 1 || inet_pton(AF_INET6, host, &number) == 1)
        return X509_VERIFY_PARAM_set1_ip_asc(checks, host);
    return host[0] && X509_VERIFY_PARAM_set1_host(checks, host, 0) &&
           SSL_set_tlsext_host_name(ssl, host);
}

static bool set_up(struct tls *tls, const struct trust *trust, const struct address *address)
{
    enter_openssl();
    tls->ssl = SSL_new(trust->context);
    BIO *bio = tls->ssl ? BIO_new(trust->socket_calls) : NULL;
    if (bio) {
        BIO_set_data(bio, tls);
        BIO_set_init(bio, 1);
        SSL_set_bio(tls->ssl, bio, bio);
    }
    bool done = bio && expect_host(tls->ssl, *address);
    ERR_clear_error();
    leave_openssl();
    return done;
}

static void begin_call(struct tls *tls)
{
    enter_openssl();
    ERR_clear_error(); /* as SSL_get_error() requires */
    tls->socket_errno = 0;
}

/* Turns OpenSSL's result into a system call's. */
static int end_call(struct tls *tls, int result)
{
    int cause = 0;
    if (result <= 0) {
        int kind = SSL_get_error(tls->ssl, result);
        if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
            cause = EAGAIN;
        } else {
            const char *reason = take_reason();
            cause = EPROTO;
            if (kind == SSL_ERROR_SSL)
                tls->problem = reason;
            else if (tls->socket_errno)
                tls->problem = strerror(tls->socket_errno);
            else
                tls->problem = "the server closed the connection";
        }
    }
    leave_openssl();
    errno = cause;
    return cause ? -1 : result;
}

static int shake_hands(struct tls *tls, const struct address *address, int64_t deadline)
{
    do {
        begin_call(tls);
        if (end_call(tls, SSL_connect(tls->ssl)) > 0) /* an anonymous cipher verifies nothing */
            return SSL_get_peer_cert_chain(tls->ssl)
                       ? 0
                       : fail_at_address(address, EVB_IO, "the server showed no certificate");
    } while (errno == EAGAIN &&
             await_socket(tls->fd, SSL_want_write(tls->ssl) ? POLLOUT : POLLIN, deadline));

    long verdict = SSL_get_verify_result(tls->ssl);
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
        return fail_at_address(address, EVB_IO, "the server's certificate is for another host");
    if (verdict != X509_V_OK)
        return fail_at_address(address, EVB_IO,
                               "the server's certificate is not trusted: %s; EVERBLOOM_REDIS_CA "
                               "names a file of certificates to trust",
                               X509_verify_cert_error_string(verdict));
    return fail_at_address(address, EVB_UNAVAILABLE,
                           "the TLS handshake failed: %s; a port without TLS needs redis://",
                           tls->problem ? tls->problem : "the server does not answer");
}

int tls_start(const struct trust *trust, const struct address *address, int fd, int64_t deadline,
              struct tls **tls)
{
    struct tls *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    made->fd = fd;
    int code = set_up(made, trust, address) ? shake_hands(made, address, deadline) : fail_memory();
    if (code)
        tls_free(made);
    else
        *tls = made;
    return code;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    enter_openssl();
    SSL_free(tls->ssl);
    leave_openssl();
    free(tls);
}

/* One record at a time: of a longer write, OpenSSL may send the first part and report nothing. */
ssize_t tls_send(struct tls *tls, const void *bytes, size_t size)
{
    if (!tls->unfinished)
        tls->unfinished = size < SSL3_RT_MAX_PLAIN_LENGTH ? size : SSL3_RT_MAX_PLAIN_LENGTH;
    begin_call(tls);
    int put = end_call(tls, SSL_write(tls->ssl, bytes, (int)tls->unfinished));
    if (put > 0)
        tls->unfinished = 0;
    return put;
}

ssize_t tls_receive(struct tls *tls, void *bytes, size_t size)
{
    begin_call(tls);
    return end_call(tls, SSL_read(tls->ssl, bytes, (int)size));
}

const char *tls_problem(const struct tls *tls)
{
    return tls->problem;
}
