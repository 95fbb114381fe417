/* What reader.c shares with the two splitters. */
#ifndef SPLIT_H
#define SPLIT_H

#include <csv.h>
#include <string.h>

#include "input/reader.h"

#define CR_ADVICE "pipe the input through tr '\\r' '\\n'"

struct reader {
    int fd;
    int stop_fd;
    struct format format;
    struct findings findings;
    uint64_t line;    /* where the unread rest starts */
    const char *rest; /* inside the latest batch */
    size_t rest_size;
    bool ended;

    struct csv_parser parser;
    char *header; /* NULL until a row holds the column's name */
    size_t header_size;
    bool header_settled;
    bool one_column;     /* a row has shown that the header's one cell is no title */
    size_t widest_cells; /* the likeliest header so far, for the message if the column is missing */
    uint64_t widest_line;
    char widest[160];
};

/*
 * Each moves whole records from [at, end) into the batch and returns where the rest starts.
 * `*end` is a NUL byte. `last` says that nothing follows, and the text then has a final line end.
 */
const char *split_lines(struct reader *reader, struct batch *batch, const char *at,
                        const char *end);
const char *split_csv(struct reader *reader, struct batch *batch, const char *at, const char *end,
                      bool last);

/* Each records an error in the record at `reader->line`. */
__attribute__((format(printf, 2, 3))) void refuse(struct reader *reader, const char *format, ...);
void refuse_long_record(struct reader *reader, const char *record, size_t size);
void refuse_nul(struct reader *reader);

static inline void tally_line(struct tally *tally, uint64_t line)
{
    if (tally->count++ == 0)
        tally->first_line = line;
}

static inline void batch_append(struct batch *batch, evb_key key, const char *record, size_t size)
{
    batch->keys[batch->count] = key;
    batch->records[batch->count++] = (struct iovec){(void *)record, size};
}

/* Not isspace(): a key must not depend on the locale. */
static inline bool is_white(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline evb_key trim(const char *at, const char *end)
{
    while (at < end && is_white(*at))
        at++;
    while (at < end && is_white(end[-1]))
        end--;
    return (evb_key){at, (size_t)(end - at)};
}

/* Any line may start with a byte-order mark, as files get concatenated. */
static inline const char *after_bom(const char *at, const char *end)
{
    return end - at >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0 ? at + 3 : at;
}

static inline bool is_comment(const struct format *format, evb_key text)
{
    return format->comment && text.size && *(const char *)text.data == format->comment;
}

#endif
