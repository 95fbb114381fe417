#include "redis/net/tls.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/late.h"
#include "redis/net/dial.h"
#include "redis/net/openssl_calls.h"

/* Loaded by trust_load(), which comes before any other use. */
static struct {
    OPENSSL_CALLS(LATE_POINTER)
} openssl = LATE_TABLE(OPENSSL_CALLS);

struct trust {
    SSL_CTX *context;
    BIO_METHOD *socket_calls;
};

struct tls {
    SSL *ssl;
    struct address peer;
    int fd;
    int socket_errno;  /* of the last call on the socket */
    size_t unfinished; /* the size of a write that must be repeated */
    const char *problem;
    bool asked;    /* the server has asked for our certificate */
    bool alerted;  /* it has said why it ends the connection */
    bool answered; /* it has sent data, so it has accepted us */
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
    unsigned long error = openssl.ERR_peek_error();
    const char *reason = ERR_GET_LIB(error) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(error))
                                                           : openssl.ERR_reason_error_string(error);
    openssl.ERR_clear_error();
    return reason ? reason : "unknown error";
}

/* OpenSSL's own socket calls use write(), which raises SIGPIPE. */
static int socket_write(BIO *bio, const char *bytes, int size)
{
    struct tls *tls = openssl.BIO_get_data(bio);
    ssize_t put = send(tls->fd, bytes, (size_t)size, MSG_NOSIGNAL);
    /* A server that refuses our certificate hangs up at once. Go on, to read its reason. */
    if (put < 0 && (errno == EPIPE || errno == ECONNRESET) && tls->asked && !tls->answered)
        put = size;
    tls->socket_errno = put < 0 ? errno : 0;
    openssl.BIO_clear_retry_flags(bio);
    if (tls->socket_errno == EAGAIN)
        openssl.BIO_set_retry_write(bio);
    return (int)put;
}

static int socket_read(BIO *bio, char *bytes, int size)
{
    struct tls *tls = openssl.BIO_get_data(bio);
    ssize_t got = recv(tls->fd, bytes, (size_t)size, 0);
    tls->socket_errno = got < 0 ? errno : 0;
    openssl.BIO_clear_retry_flags(bio);
    if (tls->socket_errno == EAGAIN)
        openssl.BIO_set_retry_read(bio);
    return (int)got;
}

static long socket_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Certificates and SNI have neither an IPv6 zone nor a final dot. */
static struct address bare_host(struct address address)
{
    char *host = address.host;
    size_t length = strcspn(host, "%");
    host[length > 1 && host[length - 1] == '.' ? length - 1 : length] = '\0';
    return address;
}

static int note_request(SSL *ssl, void *unused)
{
    (void)unused;
    ((struct tls *)openssl.SSL_get_ex_data(ssl, 0))->asked = true;
    return 1;
}

/* A node that was reached by its IP address was first checked for the URL's host name. */
static int accept_address(int verified, X509_STORE_CTX *chain)
{
    if (verified || openssl.X509_STORE_CTX_get_error(chain) != X509_V_ERR_HOSTNAME_MISMATCH)
        return verified;
    const SSL *ssl =
        openssl.X509_STORE_CTX_get_ex_data(chain, openssl.SSL_get_ex_data_X509_STORE_CTX_idx());
    const struct tls *tls = openssl.SSL_get_ex_data(ssl, 0);
    if (openssl.X509_check_ip_asc(openssl.X509_STORE_CTX_get0_cert(chain),
                                  bare_host(tls->peer).host, 0) != 1)
        return 0;
    openssl.X509_STORE_CTX_set_error(chain, X509_V_OK);
    return 1;
}

/* OpenSSL would ask on the terminal. NOLINTNEXTLINE(readability-non-const-parameter) */
static int refuse_passphrase(char *buffer, int size, int writing, void *wanted)
{
    (void)buffer, (void)size, (void)writing;
    *(bool *)wanted = true;
    return -1;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static int load_own_certificate(SSL_CTX *context)
{
    const char *certificate = setting("EVERBLOOM_REDIS_CERT");
    const char *key = setting("EVERBLOOM_REDIS_KEY");
    if (!certificate)
        return key ? fail(EVB_INVALID, "EVERBLOOM_REDIS_KEY needs EVERBLOOM_REDIS_CERT too") : 0;
    key = key ? key : certificate;
    bool encrypted = false;
    openssl.SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    openssl.SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    int code = 0;
    if (!openssl.SSL_CTX_use_certificate_chain_file(context, certificate)) {
        code = fail(EVB_INVALID, "EVERBLOOM_REDIS_CERT must name a PEM certificate; %s: %s",
                    certificate, take_reason());
    } else if (!openssl.SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
               !openssl.SSL_CTX_check_private_key(context)) {
        const char *reason = take_reason();
        code = fail(EVB_INVALID, "EVERBLOOM_REDIS_KEY must name the certificate's PEM key; %s: %s",
                    key, encrypted ? "it has a passphrase, and must have none" : reason);
    }
    openssl.SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return code;
}

static int fill_trust(struct trust *trust)
{
    /* A program may close its filters, and so sync them, in an exit handler. */
    openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    openssl.ERR_clear_error();
    SSL_CTX *context = trust->context = openssl.SSL_CTX_new(openssl.TLS_client_method());
    BIO_METHOD *calls = trust->socket_calls =
        openssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "everbloom");
    if (!context || !calls)
        return fail(EVB_IO, "cannot start OpenSSL: %s", take_reason());
    openssl.BIO_meth_set_write(calls, socket_write);
    openssl.BIO_meth_set_read(calls, socket_read);
    openssl.BIO_meth_set_ctrl(calls, socket_control);

    if (openssl.SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        openssl.SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    openssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    openssl.SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    openssl.SSL_CTX_set_read_ahead(context, 1);
    openssl.SSL_CTX_set_verify(context, SSL_VERIFY_PEER, accept_address);
    openssl.SSL_CTX_set_cert_cb(context, note_request, NULL);
    /* A trusted certificate need not be a root. */
    openssl.X509_VERIFY_PARAM_set_flags(openssl.SSL_CTX_get0_param(context),
                                        X509_V_FLAG_PARTIAL_CHAIN);

    int code = load_own_certificate(context);
    if (code)
        return code;
    const char *file = setting("EVERBLOOM_REDIS_CA");
    if (!file)
        return openssl.SSL_CTX_set_default_verify_paths(context) ? 0 : fail_memory();
    if (openssl.SSL_CTX_load_verify_locations(context, file, NULL))
        return 0;
    return fail(EVB_INVALID, "EVERBLOOM_REDIS_CA must name a file of PEM certificates; %s: %s",
                file, take_reason());
}

int trust_load(struct trust **trust)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int code = LATE_LOAD(openssl, OPENSSL_CALLS, SONAME_SSL, "TLS");
    if (code)
        return code;
    pthread_once(&once, watch_forks);
    struct trust *made = ready ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return fail_memory();
    enter_openssl();
    code = fill_trust(made);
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
    openssl.SSL_CTX_free(trust->context);
    openssl.BIO_meth_free(trust->socket_calls);
    leave_openssl();
    free(trust);
}

static bool is_ip_address(const char *host)
{
    struct in6_addr number;
    return inet_pton(AF_INET, host, &number) == 1 || inet_pton(AF_INET6, host, &number) == 1;
}

/* Clusters mostly name their nodes by address, while all share a certificate for the URL's name. */
static bool expect_host(SSL *ssl, struct address node, struct address first)
{
    const char *host =
        is_ip_address(node.host) && !is_ip_address(first.host) ? first.host : node.host;
    X509_VERIFY_PARAM *checks = openssl.SSL_get0_param(ssl);
    openssl.X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (is_ip_address(host)) /* which SNI does not take */
        return openssl.X509_VERIFY_PARAM_set1_ip_asc(checks, host);
    return host[0] && openssl.X509_VERIFY_PARAM_set1_host(checks, host, 0) &&
           openssl.SSL_set_tlsext_host_name(ssl, host);
}

static bool set_up(struct tls *tls, const struct url *url)
{
    const struct trust *trust = url->trust;
    enter_openssl();
    tls->ssl = openssl.SSL_new(trust->context);
    BIO *bio = tls->ssl ? openssl.BIO_new(trust->socket_calls) : NULL;
    if (bio) {
        openssl.BIO_set_data(bio, tls);
        openssl.BIO_set_init(bio, 1);
        openssl.SSL_set_bio(tls->ssl, bio, bio);
    }
    bool done = bio && openssl.SSL_set_ex_data(tls->ssl, 0, tls) &&
                expect_host(tls->ssl, bare_host(tls->peer), bare_host(url->address));
    openssl.ERR_clear_error();
    leave_openssl();
    return done;
}

static void begin_call(struct tls *tls)
{
    enter_openssl();
    openssl.ERR_clear_error(); /* as SSL_get_error() requires */
    tls->socket_errno = 0;
}

/* Turns OpenSSL's result into a system call's. */
static int end_call(struct tls *tls, int result)
{
    int cause = 0;
    if (result <= 0) {
        int kind = openssl.SSL_get_error(tls->ssl, result);
        if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
            cause = EAGAIN;
        } else {
            tls->alerted = kind == SSL_ERROR_SSL &&
                           ERR_GET_LIB(openssl.ERR_peek_error()) == ERR_LIB_SSL &&
                           ERR_GET_REASON(openssl.ERR_peek_error()) > SSL_AD_REASON_OFFSET;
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

/* Without an alert the server may just have stopped, so another try may help. */
int tls_explain(const struct tls *tls, int code)
{
    if (!tls->asked || tls->answered || !tls->problem)
        return code;
    if (!openssl.SSL_get_certificate(tls->ssl))
        return fail_at_address(&tls->peer, tls->alerted ? EVB_IO : code,
                               "the server wants a client certificate (%s); name one in "
                               "EVERBLOOM_REDIS_CERT, and its key in EVERBLOOM_REDIS_KEY",
                               tls->problem);
    if (!tls->alerted)
        return code;
    return fail_at_address(&tls->peer, EVB_IO,
                           "the server refused the client certificate in EVERBLOOM_REDIS_CERT: %s",
                           tls->problem);
}

static int shake_hands(struct tls *tls, int64_t deadline)
{
    const struct address *address = &tls->peer;
    do {
        begin_call(tls);
        if (end_call(tls, openssl.SSL_connect(tls->ssl)) >
            0) /* an anonymous cipher verifies nothing */
            return openssl.SSL_get_peer_cert_chain(tls->ssl)
                       ? 0
                       : fail_at_address(address, EVB_IO, "the server showed no certificate");
    } while (errno == EAGAIN &&
             await_socket(tls->fd, openssl.SSL_want(tls->ssl) == SSL_WRITING ? POLLOUT : POLLIN,
                          deadline));

    long verdict = openssl.SSL_get_verify_result(tls->ssl);
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
        return fail_at_address(address, EVB_IO, "the server's certificate is for another host");
    if (verdict != X509_V_OK)
        return fail_at_address(address, EVB_IO,
                               "the server's certificate is not trusted: %s; EVERBLOOM_REDIS_CA "
                               "names a file of certificates to trust",
                               openssl.X509_verify_cert_error_string(verdict));
    return tls_explain(
        tls, fail_at_address(address, EVB_UNAVAILABLE,
                             "the TLS handshake failed: %s; a port without TLS needs redis://",
                             tls->problem ? tls->problem : "the server does not answer"));
}

int tls_start(const struct url *url, const struct address *address, int fd, int64_t deadline,
              struct tls **tls)
{
    struct tls *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    made->fd = fd;
    made->peer = *address;
    int code = set_up(made, url) ? shake_hands(made, deadline) : fail_memory();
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
    openssl.SSL_free(tls->ssl);
    leave_openssl();
    free(tls);
}

/* One record at a time: of a longer write, OpenSSL may send the first part and report nothing. */
ssize_t tls_send(struct tls *tls, const void *bytes, size_t size)
{
    if (!tls->unfinished)
        tls->unfinished = size < SSL3_RT_MAX_PLAIN_LENGTH ? size : SSL3_RT_MAX_PLAIN_LENGTH;
    begin_call(tls);
    int put = end_call(tls, openssl.SSL_write(tls->ssl, bytes, (int)tls->unfinished));
    if (put > 0)
        tls->unfinished = 0;
    return put;
}

ssize_t tls_receive(struct tls *tls, void *bytes, size_t size)
{
    begin_call(tls);
    int got = end_call(tls, openssl.SSL_read(tls->ssl, bytes, (int)size));
    tls->answered |= got > 0;
    return got;
}

const char *tls_problem(const struct tls *tls)
{
    return tls->problem;
}
