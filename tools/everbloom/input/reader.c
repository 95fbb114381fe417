/* Reading: keeps the unfinished record between reads, and refuses what is not text. */
#include "input/split.h"

struct reader *reader_open(int fd, int stop_fd, const struct format *format)
{
    struct reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct reader){
        .source = {.fd = fd, .stop_fd = stop_fd, .is_plain = format->raw},
        .format = *format,
        .line = 1,
        .rest = "",
    };
    (void)csv_init(&reader->parser, 0);
    csv_set_blk_size(&reader->parser, READ_BYTES);
    if (format->syntax == SYNTAX_JSON)
        start_json(reader);
    else if (is_table(format))
        start_table(reader);
    return reader;
}

void reader_close(struct reader *reader)
{
    source_close(&reader->source);
    if (reader->json)
        reader->formats->json_close(reader->json);
    csv_free(&reader->parser);
    free(reader->row_cells);
    free(reader->header);
    free(reader);
}

const struct findings *reader_findings(const struct reader *reader)
{
    return &reader->findings;
}

/* Splits the first `size` bytes of the batch, and refuses a rest that can never be a record. */
static void split(struct reader *reader, struct batch *batch, size_t size)
{
    char *start = batch->bytes;
    start[size] = '\0';
    const char *end = reader->format.raw ? start + size : start + strlen(start);
    bool has_nul = end < start + size;
    reader->rest = is_table(&reader->format)
                       ? split_table(reader, batch, start, end, reader->ended && !has_nul)
                       : split_lines(reader, batch, start, end);
    reader->rest_size = (size_t)(start + size - reader->rest);
    reader->findings.keys += batch->count;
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
        ssize_t got = source_read(&reader->source, batch->bytes + size, reader->patience_ms);
        batch->bytes_read += reader->source.bytes_read;
        reader->source.bytes_read = 0;
        if (got == SOURCE_LATE) {
            reader->patience_ms = 0;
            reader->impatient = true;
            continue;
        }
        if (got < 0) {
            if (reader->source.problem[0])
                refuse(reader, "%s", reader->source.problem);
            break;
        }
        size += (size_t)got;
        reader->ended = got == 0;
        if (reader->ended && size && batch->bytes[size - 1] != line_end)
            batch->bytes[size++] = line_end;
    }
    return reader->findings.error[0] ? READ_FAILED : READ_END;
}
