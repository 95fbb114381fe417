/*
 * Records that are CSV rows. libcsv gets one line at a time, so that we know where each row ends
 * and can print it as it came. A row that is not yet whole is parsed again after the next read.
 */
#include <inttypes.h>
#include <strings.h>

#include "input/split.h"

enum {
    MAX_LINES_ABOVE_HEADER = 100
};

enum row_state {
    ROW_OPEN, /* the text ended first */
    ROW_WHOLE,
    ROW_TOO_LONG,
    ROW_BAD_QUOTE
};

struct row {
    /* What to look for: the cell with this name, or else a copy of the cell in layout.column. */
    const evb_key *name;
    char *copy;
    struct layout layout;

    enum row_state state;
    const char *end; /* past the line end */
    uint64_t lines;
    size_t key_size;
    size_t filled;      /* cells that are not empty */
    size_t last_filled; /* counted from 1 */
    int likeness;       /* of the best cell to the name: 0 none, 1 in another case, 2 exact */
    size_t namesakes;   /* cells that are as like it */
};

static void match_name(struct row *row, evb_key cell)
{
    if (cell.size != row->name->size || strncasecmp(cell.data, row->name->data, cell.size) != 0)
        return;
    int likeness = memcmp(cell.data, row->name->data, cell.size) == 0 ? 2 : 1;
    if (likeness > row->likeness) {
        row->likeness = likeness;
        row->layout.column = row->layout.cells;
        row->namesakes = 0;
    }
    row->namesakes += likeness == row->likeness;
}

static void on_cell(void *text, size_t size, void *context)
{
    struct row *row = context;
    evb_key cell = trim(text, (char *)text + size);
    if (row->name) {
        match_name(row, cell);
    } else if (row->layout.cells == row->layout.column) {
        memcpy(row->copy, cell.data, cell.size);
        row->key_size = cell.size;
    }
    row->layout.cells++;
    if (cell.size) {
        row->filled++;
        row->last_filled = row->layout.cells;
    }
}

static void on_row_end(int line_end, void *context)
{
    (void)line_end;
    ((struct row *)context)->state = ROW_WHOLE;
}

/*
 * A quote inside a bare cell (5" disk) is just a character. A stray one in a quoted cell is an
 * error, as libcsv's lenient mode would go on to swallow the rows below.
 */
static void parse_line(struct csv_parser *parser, struct row *row, const char *at, const char *end)
{
    for (;;) {
        (void)csv_set_opts(parser, CSV_REPALL_NL | CSV_STRICT);
        at += csv_parse(parser, at, (size_t)(end - at), on_cell, on_row_end, row);
        if (at == end)
            return;
        (void)csv_set_opts(parser, CSV_REPALL_NL);
        if (parser->quoted || csv_parse(parser, at++, 1, on_cell, on_row_end, row) != 1) {
            row->state = ROW_BAD_QUOTE;
            return;
        }
    }
}

/* Past the next LF, CRLF or CR; NULL if that is not known yet. `text_end` is where it starts. */
static const char *next_line(const char *at, const char *end, const char **text_end)
{
    const char *found = *text_end = at + strcspn(at, "\r\n");
    if (found == end || (*found == '\r' && found + 1 == end))
        return NULL;
    return found + (found[0] == '\r' && found[1] == '\n' ? 2 : 1);
}

static void parse_row(struct reader *reader, struct row *row, const char *start, const char *end)
{
    csv_set_delim(&reader->parser, (unsigned char)row->layout.delimiter);
    row->layout.cells = 0;
    for (const char *at = after_bom(start, end); row->state == ROW_OPEN; at = row->end) {
        const char *text_end;
        row->end = next_line(at, end, &text_end);
        if (text_end - start > MAX_RECORD)
            row->state = ROW_TOO_LONG;
        else if (row->end)
            parse_line(&reader->parser, row, at, row->end);
        else
            break;
        row->lines++;
    }
    (void)csv_fini(&reader->parser, NULL, NULL, NULL);
}

/*
 * Reads a row with each delimiter, and returns the widest reading that holds the name, or else
 * the widest. NUL, which no text holds, is the delimiter of a file with one column.
 */
static struct row read_as_header(struct reader *reader, const char *at, const char *end, bool last)
{
    static const char delimiters[] = {'\0', ',', ';', '\t'};
    const char *column = reader->format.column;
    evb_key name = trim(column, column + strlen(column));
    struct row best = {.state = ROW_WHOLE};
    bool undecided = false;
    for (size_t i = 0; i < sizeof delimiters; i++) {
        struct row row = {.name = &name, .layout.delimiter = delimiters[i]};
        parse_row(reader, &row, at, end);
        undecided |= row.state == ROW_OPEN && !last;
        bool wider = row.layout.cells > best.layout.cells;
        if (row.state == ROW_WHOLE && (!row.likeness == !best.likeness ? wider : row.likeness))
            best = row;
    }
    best.name = NULL;
    if (undecided && !best.likeness)
        best.state = ROW_OPEN;
    return best;
}

/* Hands the header to the batch. No key comes before this, so the cells are free. */
static void settle_header(struct reader *reader, struct batch *batch)
{
    memcpy(batch->cells, reader->header, reader->header_size);
    batch->header = (struct iovec){batch->cells, reader->header_size};
    reader->header_settled = true;
    if (reader->widest_cells > 1 && reader->widest_cells >= reader->findings.layout.cells)
        reader->findings.rival_line = reader->widest_line;
}

static void keep_header(struct reader *reader, const struct row *row, const char *at)
{
    struct findings *findings = &reader->findings;
    if (reader->header)
        tally_line(&findings->above_header, findings->header_line);
    free(reader->header);
    reader->header_size = (size_t)(row->end - at);
    reader->header = strndup(at, reader->header_size);
    findings->header_line = reader->line;
    findings->layout = row->layout;
    if (!reader->header)
        refuse(reader, "out of memory");
    else if (row->namesakes > 1)
        refuse(reader, "the header has %zu columns named '%s'", row->namesakes,
               reader->format.column);
    else
        reader->line += row->lines;
}

static void refuse_missing_column(struct reader *reader)
{
    if (!reader->widest_line) {
        reader->line = 1;
        refuse(reader, "no column '%s': there is no header row", reader->format.column);
        return;
    }
    reader->line = reader->widest_line;
    refuse(reader, "no column '%s' in the header: %s", reader->format.column, reader->widest);
}

static void skip_title(struct reader *reader, const struct row *row, evb_key text)
{
    if (!reader->widest_line || row->filled > reader->widest_cells) {
        reader->widest_cells = row->filled;
        reader->widest_line = reader->line;
        (void)snprintf(reader->widest, sizeof reader->widest, "%.*s", (int)text.size,
                       (const char *)text.data);
    }
    tally_line(&reader->findings.above_header, reader->line++);
    if (reader->findings.above_header.count > MAX_LINES_ABOVE_HEADER)
        refuse_missing_column(reader);
}

/*
 * The header is the first row that holds the name. If the name stands alone there it may be a
 * title, so the next row takes over if it holds the name among others.
 */
static const char *seek_header(struct reader *reader, struct batch *batch, const char *at,
                               const char *end, bool last)
{
    struct row row = read_as_header(reader, at, end, last);
    if (row.state == ROW_OPEN)
        return NULL;
    if (row.likeness && (!reader->header || row.filled > 1)) {
        keep_header(reader, &row, at);
        if (row.filled > 1 && !reader->findings.error[0])
            settle_header(reader, batch);
        return row.end;
    }
    const char *text_end;
    const char *next = next_line(at, end, &text_end);
    if (!reader->header) {
        skip_title(reader, &row, trim(after_bom(at, end), text_end));
    } else if (row.filled == 0 && row.end == next) {
        tally_line(&reader->findings.keyless, reader->line++);
    } else {
        settle_header(reader, batch);
        return at;
    }
    return next;
}

/* A title that is just the name, above a header that lacks it, looks like a file of one column. */
static void watch_lone_column(struct reader *reader, const char *at, const char *end)
{
    reader->one_column = *at == '"' || at + strcspn(at, ",;\t") >= end;
    reader->findings.splittable = !reader->one_column;
}

static const char *take_row(struct reader *reader, struct batch *batch, const char *at,
                            const char *end, bool last)
{
    struct findings *findings = &reader->findings;
    struct row row = {.copy = batch->cells + batch->cells_used, .layout = findings->layout};
    parse_row(reader, &row, at, end);
    if (row.state == ROW_BAD_QUOTE)
        refuse(reader, "text follows a closing quote: a quote is missing, or one inside a quoted "
                       "cell is not doubled");
    else if (row.state == ROW_OPEN && last)
        refuse(reader, "a quote is never closed");
    else if (row.state == ROW_TOO_LONG)
        refuse_long_record(reader, at, MAX_RECORD);
    if (row.state != ROW_WHOLE)
        return NULL;
    if (findings->layout.cells == 1 && !reader->one_column)
        watch_lone_column(reader, at, row.end);
    if (row.last_filled > findings->layout.cells)
        tally_line(&findings->overfull, reader->line);
    if (row.key_size)
        batch_append(batch, (evb_key){row.copy, row.key_size}, at, (size_t)(row.end - at));
    else
        tally_line(&findings->keyless, reader->line);
    batch->cells_used += row.key_size;
    reader->line += row.lines;
    return row.end;
}

const char *split_csv(struct reader *reader, struct batch *batch, const char *at, const char *end,
                      bool last)
{
    /* The header travels in a batch of its own, as it fills the same cells as the keys. */
    while (batch->count < BATCH_KEYS && !batch->header.iov_len && !reader->findings.error[0]) {
        const char *text_end;
        const char *next = next_line(at, end, &text_end);
        if (!next)
            break;
        const char *start = after_bom(at, text_end);
        evb_key text = trim(start, text_end);
        /* After a tab, the comment character starts a later cell and not the line. */
        bool comment = is_comment(&reader->format, (evb_key){start + strspn(start, " "), 1});
        if (text_end - at > MAX_RECORD)
            refuse_long_record(reader, at, MAX_RECORD);
        else if (!text.size || comment)
            reader->line++;
        else if (reader->header_settled)
            next = take_row(reader, batch, at, end, last);
        else
            next = seek_header(reader, batch, at, end, last);
        if (!next)
            break;
        at = next;
    }
    if (last && !reader->header_settled && !reader->findings.error[0]) {
        if (reader->header)
            settle_header(reader, batch);
        else
            refuse_missing_column(reader);
    }
    return at;
}
