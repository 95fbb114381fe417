/* Reading: keeps the unfinished record between reads, and refuses what is not text. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "input/split.h"

struct reader *reader_open(int fd, int stop_fd, const struct format *format)
{
    struct reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader =
        (struct reader){.fd = fd, .stop_fd = stop_fd, .format = *format, .line = 1, .rest = ""};
    (void)csv_init(&reader->parser, 0);
    csv_set_blk_size(&reader->parser, READ_BYTES);
    return reader;
}

void reader_close(struct reader *reader)
{
    csv_free(&reader->parser);
    free(reader->header);
    free(reader);
}

const struct findings *reader_findings(const struct reader *reader)
{
    return &reader->findings;
}

/* Returns the number of bytes, 0 at the end, or -1 if it failed or was stopped. */
static ssize_t read_some(struct reader *reader, char *into)
{
    struct pollfd waits[] = {{reader->fd, POLLIN, 0}, {reader->stop_fd, POLLIN, 0}};
    for (;;) {
        ssize_t size = poll(waits, 2, -1);
        if (size > 0 && waits[1].revents)
            return -1;
        if (size > 0)
            size = read(reader->fd, into, READ_BYTES);
        if (size >= 0)
            return size;
        if (errno != EINTR && errno != EAGAIN) {
            refuse(reader, "cannot read: %s", strerror(errno));
            return -1;
        }
    }
}

/* Splits the first `size` bytes of the batch, and refuses a rest that can never be a record. */
static void split(struct reader *reader, struct batch *batch, size_t size)
{
    char *start = batch->bytes;
    start[size] = '\0';
    const char *end = reader->format.raw ? start + size : start + strlen(start);
    bool has_nul = end < start + size;
    reader->rest = reader->format.column
                       ? split_csv(reader, batch, start, end, reader->ended && !has_nul)
                       : split_lines(reader, batch, start, end);
    reader->rest_size = (size_t)(start + size - reader->rest);
    if (batch->count || batch->header.iov_len || reader->findings.error[0])
        return;
    if (has_nul)
        refuse_nul(reader);
    else if (reader->rest_size > MAX_RECORD + 1) /* the CR of a CRLF may be in it */
        refuse_long_record(reader, reader->rest, reader->rest_size);
}

enum read_result reader_next(struct reader *reader, struct batch *batch)
{
    const char line_end = reader->format.nul_ends ? '\0' : '\n';
    batch->count = batch->cells_used = batch->header.iov_len = 0;
    batch->bytes_read = 0;
    size_t size = reader->rest_size;
    memmove(batch->bytes, reader->rest, size);
    while (!reader->findings.error[0]) {
        split(reader, batch, size);
        if (batch->count || batch->header.iov_len)
            return READ_BATCH;
        if (reader->findings.error[0] || reader->ended)
            break;
        size = reader->rest_size;
        memmove(batch->bytes, reader->rest, size);
        ssize_t got = read_some(reader, batch->bytes + size);
        if (got < 0)
            break;
        size += (size_t)got;
        batch->bytes_read += (uint64_t)got;
        reader->ended = got == 0;
        if (reader->ended && size && batch->bytes[size - 1] != line_end)
            batch->bytes[size++] = line_end;
    }
    return reader->findings.error[0] ? READ_FAILED : READ_END;
}
