/* Replies, in RESP2 or RESP3. */
#ifndef REPLY_H
#define REPLY_H

#include <stdint.h>

#include "resp/buffer.h"

struct replies {
    struct buffer buffer;
    bool resp3;
    bool timed_out; /* an error in this pipeline says that a wait ran out */
};

/* Only for our own words, which hold no line end. */
void put_status(struct replies *out, const char *text);

/* Control characters become spaces, so that a user's text cannot end the line. */
__attribute__((format(printf, 2, 3))) void put_error(struct replies *out, const char *format, ...);

void put_integer(struct replies *out, int64_t number);
void put_bytes(struct replies *out, const void *bytes, size_t size);
void put_text(struct replies *out, const char *text);
void put_null(struct replies *out);

/* What they hold must follow. */
void put_array(struct replies *out, size_t count);
void put_map(struct replies *out, size_t pairs);

void put_bools(struct replies *out, const bool *values, size_t count);

#endif
