/*
 * The wheel calls this in place of SSL_CTX_set_default_verify_paths(), as the OpenSSL that it
 * brings along cannot know where a machine keeps its trusted certificates.
 */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

int trust_this_machine(SSL_CTX *context);

int trust_this_machine(SSL_CTX *context)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat, Amazon Linux */
        "/etc/ssl/ca-bundle.pem",             /* SUSE */
        "/etc/ssl/cert.pem",
    };
    if (!getenv("SSL_CERT_FILE"))
        for (size_t i = 0; i < sizeof bundles / sizeof *bundles; i++)
            if (SSL_CTX_load_verify_locations(context, bundles[i], NULL))
                break;
    if (!getenv("SSL_CERT_DIR"))
        SSL_CTX_load_verify_locations(context, NULL, "/etc/ssl/certs");
    ERR_clear_error();
    return SSL_CTX_set_default_verify_paths(context); /* reads those two variables */
}
