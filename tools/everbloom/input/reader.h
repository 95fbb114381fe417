/*
 * Turns the bytes of one descriptor into batches of records and their keys.
 * It prints nothing.
 */
#ifndef READER_H
#define READER_H

#include <everbloom.h>
#include <sys/uio.h>

#include "formats/formats.h"

enum {
    MAX_KEY = 1 << 20,      /* bytes; also of a line that is not split into parts */
    MAX_RECORD = 256 << 20, /* of one that is, without the line end */
    MAX_JOINED_KEY = MAX_KEY + MAX_PARTS,
    READ_BYTES = 1 << 18,
    READ_ROOM = READ_BYTES + 2 + JSON_PADDING, /* with a missing line end, and a NUL */
    BATCH_BYTES = MAX_KEY + 1 + READ_ROOM,
    BATCH_KEYS = 8192,
    PART_SEPARATOR = 0x1f
};

enum syntax {
    SYNTAX_LINES, /* or, with column names, CSV as release 1.0 read it */
    SYNTAX_CSV,
    SYNTAX_TSV,
    SYNTAX_BLOCKLIST,
    SYNTAX_JSON
};

/* All zero means trimmed lines. */
struct format {
    enum syntax syntax;
    bool raw;       /* the key is exactly the record's bytes */
    bool nul_ends;  /* with `raw`: records end in NUL, not LF */
    bool skips_bad; /* a bad record is counted, and does not end the input */
    char comment;   /* records that start with it are skipped */
    char delimiter; /* 0: white space for fields, and for columns as the header shows */
    /* A key is made of this many fields, columns or JSON values, if any. */
    size_t parts;
    uint64_t fields[MAX_PARTS]; /* counted from 1 */
    const char *columns[MAX_PARTS];
    const char *paths[MAX_PARTS];
};

/* Megabytes large, but only the parts in use are ever touched. Start with all zero. */
struct batch {
    size_t count;
    uint64_t bytes_read; /* since the batch before */
    bool is_borrowed;    /* it points into the reader, and lasts only until that is next called */
    struct iovec header; /* the header row, in a batch with no keys */
    evb_key keys[BATCH_KEYS];
    struct iovec records[BATCH_KEYS]; /* as they came in, always with a line end */
    char bytes[BATCH_BYTES];
    char cells[BATCH_BYTES + MAX_JOINED_KEY]; /* keys that are not as in the input */
    size_t cells_used;
};

struct tally {
    uint64_t count;
    uint64_t first_line;
};

/* Where the parts of the key are in a row. */
struct layout {
    char delimiter;
    size_t cells; /* 0 if there is no header */
    size_t columns[MAX_PARTS];
};

/* How one part of the key is written, in the first lines. */
struct number_forms {
    struct tally padded; /* whole numbers with a point and zeros */
    char example[32];
    uint64_t words;
    bool has_fraction;
};

/* What the user should hear about once the input has ended. */
struct findings {
    uint64_t keys;
    struct tally keyless;       /* records with no key, and a block list's other rules */
    char keyless_text[80];      /* how the first of them starts */
    struct tally bad;           /* records that were passed over */
    char bad_cause[256];        /* of the first */
    struct tally exceptions;    /* of those rules, the ones that allow something */
    struct tally unblocked;     /* and the ones that would unblock a whole domain */
    struct tally overfull;      /* rows with more cells than the header */
    struct tally inner_cr;      /* lines with a carriage return in their text */
    struct tally remarks;       /* lines with a comment after their text */
    struct tally above_header;  /* lines, other than blank ones and comments */
    struct tally extra_headers; /* rows that repeat the header */
    bool skips_extra_headers;
    struct tally long_rows;    /* rows with tabs that span lines */
    struct tally comment_rows; /* rows that start with '#', as their header does */
    struct tally hosts_lines;  /* of a hosts file, whose key is not their one name */
    uint64_t adblock_line;     /* an Adblock rule, taken whole */
    struct tally rule_lines;   /* wildcards and DNS servers' rules, taken whole */
    uint64_t hash_line;        /* HASH:COUNT, taken whole */
    uint64_t header_line;
    uint64_t rival_line; /* above the header and as wide, so it may be the real one */
    bool splittable;     /* the first row has one cell, yet every row holds a delimiter */
    struct number_forms numbers[MAX_PARTS];
    struct layout layout;
    char error[1024]; /* after READ_FAILED: the line and the cause */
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

/* Other options that would read a line like this one, for a message; NULL if none is likely. */
const char *likely_options(const struct format *given, const char *line);

#endif
