/* Standard output. Records go straight from the input's buffer; reports go through stdio. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include <stdbool.h>
#include <sys/uio.h>

#include "common/message.h"

/*
 * Writes each record whose answer is `wanted`, or all if `answers` is NULL. No write ends inside
 * a record, so processes that share a pipe or file do not tear each other's lines.
 */
enum status write_records(const struct iovec *records, size_t count, const bool *answers,
                          bool wanted);

struct label {
    char text[12];
};

/* The same for every record, each after its label. */
enum status write_labelled(const struct label *labels, const struct iovec *records, size_t count);

/* Reports whether everything printed through stdio was written. */
enum status flush_output(void);

#endif
