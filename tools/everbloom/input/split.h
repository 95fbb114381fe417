/* What reader.c shares with the splitters. */
#ifndef SPLIT_H
#define SPLIT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "input/source.h"
#include "input/text.h"
#include "lists/rule.h"

#define CR_ADVICE "pipe the input through tr '\\r' '\\n'"

enum {
    WATCHED_LINES = 1000 /* a file shows what it is early, and the rest need not be slowed */
};

/* A bad record that is being passed over. */
struct passing {
    enum {
        NOT_PASSING,
        PASSING_FIRST_BYTES, /* they may show that the input is no text at all */
        PASSING_LINE,
        PASSING_CELL /* more lines may belong to a quoted cell */
    } stage;
    bool in_quotes;
    bool is_overlong;
};

struct reader {
    struct source source;
    struct ahead *ahead; /* if not NULL, the source is read through it */
    struct format format;
    struct findings findings;
    size_t limit;     /* of a record */
    uint64_t line;    /* where the unread rest starts */
    const char *rest; /* inside the latest batch, or `large`; a NUL follows it */
    size_t rest_size;
    size_t text_size; /* of the rest, as far as it is known to have no NUL */
    bool has_cr;      /* that text may have one */
    bool has_nul;     /* right after that text */
    bool ended;

    char *large; /* for a rest that does not fit in a batch */
    size_t large_size;
    bool rest_is_large;

    const char *bad_cause; /* in the error, if that is the fault of one record alone */
    struct passing passing;

    const struct formats *formats;
    struct json_finder *json;
    struct json_notes *notes;
    size_t names_taken;     /* bytes of a block list's line whose names filled the batch before */
    struct rule unfinished; /* that line's rule */
    struct list_state list;

    /* The rest is for tables. */
    struct row_reader *rows;
    char *header; /* NULL until a row holds the column's name */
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
 * `*end` is a NUL byte. Once the input has ended, its last byte is a line end.
 */
const char *split_lines(struct reader *reader, struct batch *batch, const char *at,
                        const char *end);
const char *split_table(struct reader *reader, struct batch *batch, const char *at,
                        const char *end);

/* Each may record an error. */
void start_table(struct reader *reader);
void start_json(struct reader *reader);

void forget_json_notes(struct reader *reader); /* when the rest moves */
void end_json(struct reader *reader);          /* if start_json() went well */

/* A line for split_lines() to hand on. */
struct line {
    struct iovec record;
    evb_key text; /* trimmed, and not empty */
};

/* Each adds a line's keys to the batch, or returns false: it is refused, or must come again. */
bool take_json(struct reader *reader, struct batch *batch, struct line line);
bool take_blocklist(struct reader *reader, struct batch *batch, struct line line);

/* False if they have over `most` bytes. `key` has room for that many, and the separators. */
bool join_parts(const evb_key *parts, size_t count, size_t most, char *key, size_t *size);

/* Copies the format's parts into the batch as one key. False if that is refused as too long. */
bool append_parts(struct reader *reader, struct batch *batch, const evb_key *parts,
                  struct iovec record);

/* Counts the record at `reader->line` as skipped. */
void skip_keyless(struct reader *reader, evb_key text);

/* Notes a line that another format would read better: one taken whole, or for its second word. */
void watch_whole_line(struct reader *reader, evb_key text);
void watch_second_word(struct reader *reader, evb_key text, evb_key word);

/* Notes how the parts of a key are written. */
void watch_numbers(struct reader *reader, const evb_key *parts, size_t count);

/* Each records an error at `reader->line`. These end the input, even with `skips_bad`. */
__attribute__((format(printf, 2, 3))) void refuse(struct reader *reader, const char *format, ...);
void refuse_if_no_list(struct reader *reader);                  /* once the input has ended */
bool refuse_foreign_file(struct reader *reader, evb_key start); /* if it is one */

/* These blame one record. */
__attribute__((format(printf, 2, 3))) void refuse_record(struct reader *reader, const char *format,
                                                         ...);
void refuse_long_record(struct reader *reader, const char *record, size_t size);
void refuse_long_key(struct reader *reader, bool is_whole_record);
void refuse_nul(struct reader *reader, const char *record);

/* Whether its first line shows a file that is not text, and not just damaged. */
bool is_binary(evb_key first_line);

/* With `skips_bad`, each turns an error that blames one record into a count, and returns true. */
bool forgive(struct reader *reader);       /* the caller knows where the record ends */
bool start_passing(struct reader *reader); /* pass_over() is to find that */

/* Returns how far the bad record goes. It needs more text while `reader->passing` has a stage. */
const char *pass_over(struct reader *reader, const char *at, const char *end);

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
