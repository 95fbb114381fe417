/* What the readers of CSV and TSV share: one row, and the search for the header. */
#ifndef TABLE_H
#define TABLE_H

#include <csv.h>

#include "input/split.h"

enum row_state {
    ROW_OPEN, /* the text ended first */
    ROW_WHOLE,
    ROW_TOO_LONG,
    ROW_BAD_QUOTE,
    ROW_NO_MEMORY
};

struct row {
    /* What to look for: the cells with these names, or else those in layout.columns. */
    const evb_key *names;
    struct layout layout;

    enum row_state state;
    const char *end; /* past the line end */
    size_t parsed;   /* bytes; if any, and the row is open, they end inside a quoted cell */
    bool spans_lines;
    uint64_t lines; /* once it is whole */
    bool key_too_long;
    size_t filled;      /* cells that are not empty */
    size_t last_filled; /* counted from 1 */
    size_t part_count;
    char *copy; /* where the next part goes */
    size_t copy_room;
    evb_key *parts; /* they last until the next row is parsed */
    /* Of the best cell to each name: 0 none, 1 in another case, 2 exact. */
    uint8_t likeness[MAX_PARTS];
    uint32_t namesakes[MAX_PARTS]; /* cells that are as like it */
};

enum {
    USUAL_DELIMITERS = 3
};

/* A quote that is open at the end of any line above this one ends in this state. */
struct bad_end {
    uint64_t line;
    enum row_state state;
};

struct row_reader {
    struct csv_parser parser;
    struct row row; /* of data */
    bool is_paused; /* that row waits for more text, and has the parser */
    size_t guess;   /* which of the usual delimiters it is read with, while that is not known */
    struct bad_end bad_ends[USUAL_DELIMITERS]; /* one for each guess */
    evb_key parts[MAX_PARTS];
    char cells[MAX_KEY]; /* the key's cells without their quotes */
};

/* Past the next LF, CRLF or CR; NULL if that is not known yet. `text_end` is where it starts. */
const char *next_line(const char *at, const char *end, const char **text_end);

/* Reads a row that may be the header. Set its `names` and delimiter first. */
void parse_names(struct reader *reader, struct row *row, const char *start, const char *end);

/*
 * Reads a row of data, or goes on with the one that is paused. Returns NULL if that needs more
 * text, which `last` rules out. The row lasts until the next is parsed.
 */
const struct row *parse_data(struct reader *reader, char delimiter, const char *start,
                             const char *end, bool last);

/* Records the error of a row that is not whole. */
void refuse_row(struct reader *reader, const struct row *row, const char *at);

/* After a tab, the comment character starts a later cell and not the line. */
static inline bool is_comment_row(const struct reader *reader, const char *start)
{
    return is_comment(&reader->format, (evb_key){start + strspn(start, " "), 1});
}

/* Each takes a line above the data, and returns what follows, or NULL if that needs more text. */
const char *seek_header(struct reader *reader, struct batch *batch, const char *at, const char *end,
                        bool last);
const char *seek_header_in_comment(struct reader *reader, const char *at, const char *next,
                                   const char *end);

/* The input has ended with no data. */
void finish_header(struct reader *reader, struct batch *batch);

#endif
