/* The server's certificate. */
#ifndef TLS_H
#define TLS_H

#include <openssl/ssl.h>

#include "common/message.h"

/* Does nothing unless the settings name one. */
enum status tls_load_certificate(void);

/* The handshake happens in its first reads. NULL if memory is short. */
SSL *tls_accept(int fd);

#endif
