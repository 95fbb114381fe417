/* The server's certificate. */
#include <openssl/err.h>

#include "net/connection.h"
#include "settings.h"

static SSL_CTX *context;

static enum status refuse(const char *path)
{
    char reason[256];
    ERR_error_string_n(ERR_get_error(), reason, sizeof reason);
    return fail("cannot use %s for TLS: %s", path, reason);
}

enum status tls_load_certificate(void)
{
    const struct serving *options = &settings.options;
    if (!options->certificate)
        return STATUS_OK;
    context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, options->certificate) != 1)
        return refuse(options->certificate);
    if (SSL_CTX_use_PrivateKey_file(context, options->key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse(options->key);
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) /* the system may ask for more */
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return STATUS_OK;
}

SSL *tls_accept(int fd)
{
    SSL *tls = SSL_new(context);
    if (!tls || SSL_set_fd(tls, fd) != 1) {
        SSL_free(tls);
        return NULL;
    }
    SSL_set_accept_state(tls);
    return tls;
}
