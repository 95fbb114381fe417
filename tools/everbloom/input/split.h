/* What reader.c shares with the splitters. */
#ifndef SPLIT_H
#define SPLIT_H

#include <csv.h>
#include <string.h>

#include "input/source.h"
#include "input/text.h"
#include "lists/rule.h"

#define CR_ADVICE "pipe the input through tr '\\r' '\\n'"

struct reader {
    struct source source;
    struct format format;
    struct findings findings;
    uint64_t line;    /* where the unread rest starts */
    const char *rest; /* inside the latest batch */
    size_t rest_size;
    bool ended;

    const struct formats *formats;
    struct json_finder *json;
    size_t names_taken;     /* bytes of a block list's line whose names filled the batch before */
    struct rule unfinished; /* that line's rule */
    struct list_state list;

    /* The rest is for tables. */
    struct csv_parser parser;
    char *row_cells; /* the key's cells without their quotes, MAX_RECORD bytes */
    char *header;    /* NULL until a row holds the column's name */
    size_t header_size;
    bool header_settled;
    bool header_is_comment;
    uint64_t patience_ms; /* if not 0, when to stop waiting for a header below that comment */
    bool impatient;       /* that time has come */
    bool delimiter_known;
    bool one_column;     /* a row has shown that the header's one cell is no title */
    size_t widest_cells; /* the likeliest header so far, for the message if the column is missing */
    uint64_t widest_line;
    size_t missing_column;
    char widest[160];
};

/*
 * Each moves whole records from [at, end) into the batch and returns where the rest starts.
 * `*end` is a NUL byte. `last` says that nothing follows, and the text then has a final line end.
 */
const char *split_lines(struct reader *reader, struct batch *batch, const char *at,
                        const char *end);
const char *split_table(struct reader *reader, struct batch *batch, const char *at, const char *end,
                        bool last);

/* Each may record an error. */
void start_table(struct reader *reader);
void start_json(struct reader *reader);

/* A line for split_lines() to hand on. */
struct line {
    struct iovec record;
    evb_key text; /* trimmed, and not empty */
};

/* Each adds a line's keys to the batch, or returns false: it is refused, or must come again. */
bool take_json(struct reader *reader, struct batch *batch, struct line line);
bool take_blocklist(struct reader *reader, struct batch *batch, struct line line);

/* Copies the format's parts into the batch as one key. False if that is refused as too long. */
bool append_parts(struct reader *reader, struct batch *batch, const evb_key *parts,
                  struct iovec record);

/* Counts the record at `reader->line` as skipped. */
void skip_keyless(struct reader *reader, evb_key text);

/* Notes a line that another format would read better: one taken whole, or for its second word. */
void watch_whole_line(struct reader *reader, evb_key text);
void watch_second_word(struct reader *reader, evb_key text, evb_key word);

/* Each records an error in the record at `reader->line`. */
__attribute__((format(printf, 2, 3))) void refuse(struct reader *reader, const char *format, ...);
void refuse_long_record(struct reader *reader, const char *record, size_t size);
void refuse_nul(struct reader *reader);

static inline bool is_table(const struct format *format)
{
    return format->columns[0] || format->syntax == SYNTAX_CSV || format->syntax == SYNTAX_TSV;
}

/* For one more key, however long. */
static inline bool batch_has_room(const struct batch *batch)
{
    return batch->count < BATCH_KEYS && batch->cells_used <= BATCH_BYTES;
}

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
