/*
 * Reading: keeps the unfinished record between reads, and refuses what is not text. However many
 * reads a record takes, each of its bytes is moved and searched only a few times.
 */
#include <stdatomic.h>
#include <stddef.h>

#include "input/table.h"

struct reader *reader_open(int fd, int stop_fd, const struct format *format)
{
    struct reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct reader){
        .source = {.fd = fd, .stop_fd = stop_fd, .is_plain = format->raw},
        .format = *format,
        .limit = format->parts ? MAX_RECORD : MAX_KEY,
        .line = 1,
        .rest = "",
    };
    if (format->syntax == SYNTAX_JSON)
        start_json(reader);
    else if (is_table(format))
        start_table(reader);
    return reader;
}

void reader_close(struct reader *reader)
{
    ahead_end(reader->ahead);
    source_close(&reader->source);
    if (reader->json)
        end_json(reader);
    if (reader->rows)
        csv_free(&reader->rows->parser);
    free(reader->rows);
    free(reader->header);
    free(reader->large);
    free(reader);
}

const struct findings *reader_findings(const struct reader *reader)
{
    return &reader->findings;
}

static void consume(struct reader *reader, const char *next)
{
    size_t size = (size_t)(next - reader->rest);
    reader->rest = next;
    reader->rest_size -= size;
    reader->text_size -= size < reader->text_size ? size : reader->text_size;
}

/* Where the rest ends or, unless it is raw, has its first NUL. */
static const char *find_text_end(struct reader *reader)
{
    if (reader->format.raw)
        return reader->rest + reader->rest_size;
    const char *unseen = reader->rest + reader->text_size;
    size_t size = strlen(unseen);
    reader->has_cr = reader->has_cr || memchr(unseen, '\r', size);
    reader->text_size += size;
    reader->has_nul = reader->text_size < reader->rest_size;
    return unseen + size;
}

/* Moves whole records to the batch, and refuses a rest that can never be one. */
static void split_until_bad(struct reader *reader, struct batch *batch)
{
    const char *end = find_text_end(reader);
    consume(reader, is_table(&reader->format) ? split_table(reader, batch, reader->rest, end)
                                              : split_lines(reader, batch, reader->rest, end));
    if (!batch_has_room(batch) || batch->header.iov_len || reader->findings.error[0])
        return;
    if (reader->has_nul)
        refuse_nul(reader, reader->rest);
    else if (reader->rest_size > reader->limit + 1) /* the CR of a CRLF may be in it */
        refuse_long_record(reader, reader->rest, reader->rest_size);
}

static void split(struct reader *reader, struct batch *batch)
{
    do {
        if (reader->passing.stage)
            consume(reader, pass_over(reader, reader->rest, reader->rest + reader->rest_size));
        if (reader->passing.stage)
            break;
        split_until_bad(reader, batch);
    } while (start_passing(reader));
    reader->findings.keys += batch->count;
}

static bool grow_large(struct reader *reader, size_t needed)
{
    if (needed <= reader->large_size)
        return true;
    size_t size = needed + needed / 4;
    ptrdiff_t rest_at = reader->rest_is_large ? reader->rest - reader->large : 0;
    char *large = realloc(reader->large, size);
    if (!large) {
        refuse(reader, "out of memory for a record of over %zu MiB", reader->rest_size >> 20);
        return false;
    }
    if (reader->rest_is_large)
        reader->rest = large + rest_at;
    reader->large = large;
    reader->large_size = size;
    return true;
}

/*
 * Puts the rest where a read can follow it: in the batch or, if it is too long for that, in the
 * reader's own buffer. Returns that place, or NULL after an error.
 */
static char *place_rest(struct reader *reader, struct batch *batch)
{
    const size_t size = reader->rest_size;
    const bool fits = size + READ_ROOM <= BATCH_BYTES;
    forget_json_notes(reader);
    if (!fits && !grow_large(reader, size + READ_ROOM))
        return NULL;
    char *home = fits ? batch->bytes : reader->large;
    if (home != reader->rest) {
        memmove(home, reader->rest, size);
        home[size] = '\0';
        reader->text_size = 0;
        reader->has_cr = false;
    }
    reader->rest = home;
    reader->rest_is_large = !fits;
    return home;
}

static char line_end_of(const struct format *format)
{
    return format->nul_ends ? '\0' : '\n';
}

/* Whether the last `size` bytes of the rest can end a record, or show it to be bad. */
static bool is_worth_splitting(const struct reader *reader, size_t size)
{
    const char *fresh = reader->rest + reader->rest_size - size;
    if (reader->ended || reader->passing.stage || reader->rest_size > reader->limit + 1)
        return true;
    if (reader->format.raw)
        return memchr(fresh, line_end_of(&reader->format), size);
    if (!is_table(&reader->format))
        return strcspn(fresh, "\n") < size;
    return strcspn(fresh, "\r\n") < size || (fresh > reader->rest && fresh[-1] == '\r');
}

static ssize_t read_source(struct reader *reader, char *into)
{
    if (reader->ahead)
        return ahead_read(reader->ahead, into, reader->patience_ms);
    ssize_t size = source_read(&reader->source, into, reader->patience_ms);
    if (size > 0 && reader->source.depth)
        reader->ahead = ahead_start(&reader->source);
    return size;
}

/* Reads until it is worth splitting again. False after an error or a stop. */
static bool read_more(struct reader *reader, struct batch *batch)
{
    const char line_end = line_end_of(&reader->format);
    ssize_t got;
    do {
        char *text = place_rest(reader, batch);
        if (!text)
            return false;
        const bool is_first = !reader->source.is_plain;
        got = read_source(reader, text + reader->rest_size);
        batch->bytes_read += atomic_exchange(&reader->source.bytes_read, 0);
        if (got == SOURCE_LATE) {
            reader->patience_ms = 0;
            reader->impatient = true;
            return true;
        }
        if (got < 0) {
            if (reader->source.problem[0])
                refuse(reader, "%s", reader->source.problem);
            return false;
        }
        reader->rest_size += (size_t)got;
        reader->ended = got == 0;
        if (reader->ended && reader->rest_size && text[reader->rest_size - 1] != line_end)
            text[reader->rest_size++] = line_end;
        text[reader->rest_size] = '\0';
        if (is_first && refuse_foreign_file(reader, (evb_key){text, reader->rest_size}))
            return false;
    } while (!is_worth_splitting(reader, (size_t)got));
    return true;
}

enum read_result reader_next(struct reader *reader, struct batch *batch)
{
    struct findings *findings = &reader->findings;
    batch->count = batch->cells_used = batch->header.iov_len = 0;
    batch->bytes_read = 0;
    /* A long rest may fill many batches, and must not be moved for each. */
    if (!findings->error[0] && !reader->rest_is_large)
        (void)place_rest(reader, batch);
    while (!findings->error[0]) {
        split(reader, batch);
        batch->is_borrowed = reader->rest_is_large || batch->header.iov_len;
        if (batch->count || batch->header.iov_len)
            return READ_BATCH;
        if (findings->error[0] || reader->ended || !read_more(reader, batch))
            break;
    }
    if (reader->ended && !findings->error[0] && reader->format.syntax == SYNTAX_BLOCKLIST)
        refuse_if_no_list(reader);
    return findings->error[0] ? READ_FAILED : READ_END;
}
