/*
 * Turns the bytes of one descriptor into batches of records and their keys.
 * It prints nothing and needs only reader.c, refuse.c, split_lines.c and split_csv.c.
 */
#ifndef READER_H
#define READER_H

#include <everbloom.h>
#include <sys/uio.h>

enum {
    MAX_RECORD = 1 << 20, /* bytes, without the line end */
    READ_BYTES = 1 << 18,
    BATCH_BYTES = MAX_RECORD + READ_BYTES + 8,
    BATCH_KEYS = 8192
};

/* All zero means trimmed lines. */
struct format {
    bool raw;           /* the key is exactly the record's bytes */
    bool nul_ends;      /* with `raw`: records end in NUL, not LF */
    char comment;       /* records that start with it are skipped */
    uint64_t field;     /* the key is this word of the line, counted from 1 */
    const char *column; /* the input is CSV and the key is in this column */
};

/* Megabytes large, but only the parts in use are ever touched. Start with all zero. */
struct batch {
    size_t count;
    uint64_t bytes_read; /* since the batch before */
    struct iovec header; /* CSV: the header row, in a batch with no keys */
    evb_key keys[BATCH_KEYS];
    struct iovec records[BATCH_KEYS]; /* as they came in, always with a line end */
    char bytes[BATCH_BYTES];
    char cells[BATCH_BYTES]; /* CSV: the header, or the keys without their quotes */
    size_t cells_used;
};

struct tally {
    uint64_t count;
    uint64_t first_line;
};

/* What the user should hear about once the input has ended. */
struct findings {
    struct tally keyless;      /* records with an empty cell or too few fields */
    struct tally overfull;     /* CSV rows with more cells than the header */
    struct tally inner_cr;     /* lines with a carriage return in their text */
    struct tally remarks;      /* lines with a comment after their text */
    struct tally above_header; /* lines, other than blank ones and comments */
    uint64_t header_line;
    uint64_t rival_line; /* above the header and as wide, so it may be the real one */
    bool splittable;     /* the header has one cell, yet every row holds a delimiter */
    struct layout {
        char delimiter;
        size_t column;
        size_t cells;
    } layout;
    char error[512]; /* after READ_FAILED: the line and the cause */
};

enum read_result {
    READ_BATCH,
    READ_END,
    READ_FAILED
};

struct reader;

/*
 * The input ends early, between two records, once `stop_fd` (-1 for none) is readable.
 * The caller closes `fd`. Returns NULL if memory ran out.
 */
struct reader *reader_open(int fd, int stop_fd, const struct format *format);

/*
 * Blocks only while it has no whole record. Every record before a bad one is delivered first.
 * The batch of the call before holds the unread rest: pass it again, or leave it unchanged.
 */
enum read_result reader_next(struct reader *reader, struct batch *batch);

const struct findings *reader_findings(const struct reader *reader);
void reader_close(struct reader *reader);

#endif
