/* What the readers of CSV and TSV share: one row, and the search for the header. */
#ifndef TABLE_H
#define TABLE_H

#include "input/split.h"

enum row_state {
    ROW_OPEN, /* the text ended first */
    ROW_WHOLE,
    ROW_TOO_LONG,
    ROW_BAD_QUOTE
};

struct row {
    /* What to look for: the cells with these names, or else those in layout.columns. */
    const evb_key *names;
    struct layout layout;

    enum row_state state;
    const char *end; /* past the line end */
    uint64_t lines;
    size_t filled;      /* cells that are not empty */
    size_t last_filled; /* counted from 1 */
    size_t part_count;
    char *copy;     /* where the next part goes */
    evb_key *parts; /* they last until the next row is parsed */
    /* Of the best cell to each name: 0 none, 1 in another case, 2 exact. */
    uint8_t likeness[MAX_PARTS];
    uint32_t namesakes[MAX_PARTS]; /* cells that are as like it */
};

/* Past the next LF, CRLF or CR; NULL if that is not known yet. `text_end` is where it starts. */
const char *next_line(const char *at, const char *end, const char **text_end);

/* Set `names` or `parts`, and the layout, first. */
void parse_row(struct reader *reader, struct row *row, const char *start, const char *end);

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
