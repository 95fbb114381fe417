/* Replies, in RESP2 or RESP3. */
#ifndef REPLY_H
#define REPLY_H

#include <stdint.h>

#include "resp/buffer.h"

struct error_count {
    const char *code;
    _Atomic uint64_t count;
};

/* Of all that were put. An error with no code of its own counts as ERR. A NULL code ends it. */
extern struct error_count error_counts[];

struct replies {
    struct buffer buffer;
    bool resp3;
    bool timed_out;     /* an error in this pipeline says that a wait ran out */
    bool has_new_error; /* that the statistics have yet to give to a command */
    struct error_count *last_error;
};

/* Only for our own words, which hold no line end. */
void put_status(struct replies *out, const char *text);

/* Control characters become spaces, so that a user's text cannot end the line. */
__attribute__((format(printf, 2, 3))) void put_error(struct replies *out, const char *format, ...);

/* The last reply must be an error of that size. */
void put_error_again(struct replies *out, size_t size);

void put_integer(struct replies *out, int64_t number);
void put_bytes(struct replies *out, const void *bytes, size_t size);
void put_text(struct replies *out, const char *text);
void put_null(struct replies *out);

/* As one string, or an error if the buffer has failed. */
void put_and_free(struct replies *out, struct buffer *text);

/* What they hold must follow. */
void put_array(struct replies *out, size_t count);
void put_map(struct replies *out, size_t pairs);

void put_bools(struct replies *out, const bool *values, size_t count);

#endif
