/*
 * What tls.c calls in libssl, and in the libcrypto that comes with it. A macro of OpenSSL's that
 * starts with one of these functions can be called through the table too.
 */
#ifndef EVB_REDIS_OPENSSL_CALLS_H
#define EVB_REDIS_OPENSSL_CALLS_H

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define OPENSSL_CALLS(CALL)                                                                        \
    CALL(BIO_clear_flags)                                                                          \
    CALL(BIO_get_data)                                                                             \
    CALL(BIO_meth_free)                                                                            \
    CALL(BIO_meth_new)                                                                             \
    CALL(BIO_meth_set_ctrl)                                                                        \
    CALL(BIO_meth_set_read)                                                                        \
    CALL(BIO_meth_set_write)                                                                       \
    CALL(BIO_new)                                                                                  \
    CALL(BIO_set_data)                                                                             \
    CALL(BIO_set_flags)                                                                            \
    CALL(BIO_set_init)                                                                             \
    CALL(ERR_clear_error)                                                                          \
    CALL(ERR_peek_error)                                                                           \
    CALL(ERR_reason_error_string)                                                                  \
    CALL(OPENSSL_init_ssl)                                                                         \
    CALL(SSL_CTX_check_private_key)                                                                \
    CALL(SSL_CTX_ctrl)                                                                             \
    CALL(SSL_CTX_free)                                                                             \
    CALL(SSL_CTX_get0_param)                                                                       \
    CALL(SSL_CTX_load_verify_locations)                                                            \
    CALL(SSL_CTX_new)                                                                              \
    CALL(SSL_CTX_set_cert_cb)                                                                      \
    CALL(SSL_CTX_set_default_passwd_cb)                                                            \
    CALL(SSL_CTX_set_default_passwd_cb_userdata)                                                   \
    CALL(SSL_CTX_set_default_verify_paths)                                                         \
    CALL(SSL_CTX_set_options)                                                                      \
    CALL(SSL_CTX_set_verify)                                                                       \
    CALL(SSL_CTX_use_PrivateKey_file)                                                              \
    CALL(SSL_CTX_use_certificate_chain_file)                                                       \
    CALL(SSL_connect)                                                                              \
    CALL(SSL_ctrl)                                                                                 \
    CALL(SSL_free)                                                                                 \
    CALL(SSL_get0_param)                                                                           \
    CALL(SSL_get_certificate)                                                                      \
    CALL(SSL_get_error)                                                                            \
    CALL(SSL_get_ex_data)                                                                          \
    CALL(SSL_get_ex_data_X509_STORE_CTX_idx)                                                       \
    CALL(SSL_get_peer_cert_chain)                                                                  \
    CALL(SSL_get_verify_result)                                                                    \
    CALL(SSL_new)                                                                                  \
    CALL(SSL_read)                                                                                 \
    CALL(SSL_set_bio)                                                                              \
    CALL(SSL_set_ex_data)                                                                          \
    CALL(SSL_want)                                                                                 \
    CALL(SSL_write)                                                                                \
    CALL(TLS_client_method)                                                                        \
    CALL(X509_STORE_CTX_get0_cert)                                                                 \
    CALL(X509_STORE_CTX_get_error)                                                                 \
    CALL(X509_STORE_CTX_get_ex_data)                                                               \
    CALL(X509_STORE_CTX_set_error)                                                                 \
    CALL(X509_VERIFY_PARAM_set1_host)                                                              \
    CALL(X509_VERIFY_PARAM_set1_ip_asc)                                                            \
    CALL(X509_VERIFY_PARAM_set_flags)                                                              \
    CALL(X509_VERIFY_PARAM_set_hostflags)                                                          \
    CALL(X509_check_ip_asc)                                                                        \
    CALL(X509_verify_cert_error_string)

#endif
