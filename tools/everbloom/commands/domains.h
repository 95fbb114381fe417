/* check --domains: a record matches if its host, or any parent domain of that, is present. */
#ifndef DOMAINS_H
#define DOMAINS_H

#include "commands/stream.h"

/* Sets the stream's answers, and adds the records that have no host to `hostless`. */
enum status check_domains(struct stream *stream, const struct batch *batch, uint64_t *hostless);

#endif
