/*
 * The cells of one row. libcsv gets one line at a time, so that we know where each row ends and
 * can print it as it came. A row that is not yet whole goes on from there after the next read.
 */
#include <strings.h>

#include "input/table.h"

static void match_name(struct row *row, size_t part, evb_key cell)
{
    evb_key name = row->names[part];
    if (cell.size != name.size || strncasecmp(cell.data, name.data, cell.size) != 0)
        return;
    uint8_t likeness = memcmp(cell.data, name.data, cell.size) == 0 ? 2 : 1;
    if (likeness < row->likeness[part])
        return;
    row->namesakes[part] = likeness == row->likeness[part] ? row->namesakes[part] + 1 : 1;
    row->likeness[part] = likeness;
    row->layout.columns[part] = row->layout.cells;
}

static void on_cell(void *text, size_t size, void *context)
{
    struct row *row = context;
    evb_key cell = trim(text, (char *)text + size);
    bool wanted = false;
    for (size_t i = 0; i < row->part_count; i++) {
        if (row->names) {
            match_name(row, i, cell);
        } else if (row->layout.cells == row->layout.columns[i]) {
            row->parts[i] = (evb_key){row->copy, cell.size};
            wanted = true;
        }
    }
    if (wanted && (size > MAX_KEY || cell.size > row->copy_room)) {
        row->key_too_long = true;
    } else if (wanted) {
        row->copy_room -= cell.size;
        row->copy = mempcpy(row->copy, cell.data, cell.size);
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
    /* libcsv's buffer grows by this much at a time. */
    csv_set_blk_size(parser, (size_t)(end - at) + READ_BYTES);
    for (;;) {
        (void)csv_set_opts(parser, CSV_REPALL_NL | CSV_STRICT);
        at += csv_parse(parser, at, (size_t)(end - at), on_cell, on_row_end, row);
        if (at == end)
            return;
        (void)csv_set_opts(parser, CSV_REPALL_NL);
        if (parser->quoted || csv_parse(parser, at++, 1, on_cell, on_row_end, row) != 1) {
            row->state = csv_error(parser) == CSV_ENOMEM ? ROW_NO_MEMORY : ROW_BAD_QUOTE;
            return;
        }
    }
}

static void parse_unquoted(struct row *row, const char *at, const char *end)
{
    for (const char *stop; (stop = memchr(at, row->layout.delimiter, (size_t)(end - at)));) {
        on_cell((void *)at, (size_t)(stop - at), row);
        at = stop + 1;
    }
    on_cell((void *)at, (size_t)(end - at), row);
    row->state = ROW_WHOLE;
}

const char *next_line(const char *at, const char *end, const char **text_end)
{
    const char *found = *text_end = at + strcspn(at, "\r\n");
    if (found == end || (*found == '\r' && found + 1 == end))
        return NULL;
    return found + (found[0] == '\r' && found[1] == '\n' ? 2 : 1);
}

/*
 * Inside a quoted cell only a quote matters, so the lines before one are taken in a single step.
 * libcsv keeps a copy of the cell, and gets only enough of it to show that it can be no key.
 */
static const char *skip_to_quote(struct csv_parser *parser, struct row *row, const char *at,
                                 const char *end)
{
    const char *quote = memchr(at, '"', (size_t)(end - at));
    size_t size = (size_t)((quote ? quote : end) - at);
    size_t useful = parser->entry_pos > MAX_KEY ? 0 : MAX_KEY + 1 - parser->entry_pos;
    parse_line(parser, row, at, at + (size < useful ? size : useful));
    return at + size;
}

/* Stops at a line end, unless the row `may_span` lines. */
static void parse_on(struct reader *reader, struct row *row, const char *start, const char *end,
                     bool may_span)
{
    struct csv_parser *parser = &reader->rows->parser;
    const char *at = row->parsed ? start + row->parsed : after_bom(start, end);
    while (row->state == ROW_OPEN && (may_span || !row->spans_lines)) {
        /* A title may hold a stray quote, and the search for the header must not wait long on it.
         */
        size_t limit = row->names && row->spans_lines ? MAX_KEY : MAX_RECORD;
        const char *stop = (size_t)(end - start) > limit ? start + limit + 1 : end;
        if (row->spans_lines && at < stop)
            at = skip_to_quote(parser, row, at, stop);
        if (row->spans_lines)
            row->parsed = (size_t)(at - start);
        const char *text_end;
        row->end = next_line(at, end, &text_end);
        if ((size_t)(text_end - start) > limit)
            row->state = ROW_TOO_LONG;
        else if (!row->end || row->state != ROW_OPEN)
            return;
        else if (reader->format.syntax == SYNTAX_TSV ||
                 (!row->spans_lines && !memchr(at, '"', (size_t)(text_end - at))))
            parse_unquoted(row, at, text_end);
        else
            parse_line(parser, row, at, row->end);
        row->spans_lines |= row->state == ROW_OPEN;
        at = row->end;
    }
}

static uint8_t ends_line(const char *at)
{
    return (at[0] == '\n') | ((at[0] == '\r') & (at[1] != '\n'));
}

static uint64_t count_line_ends(const char *at, const char *end)
{
    enum {
        BLOCK = 32 /* a loop of a fixed length is compiled to vector instructions */
    };
    uint64_t count = 0;
    for (; end - at >= BLOCK; at += BLOCK) {
        uint8_t in_block = 0;
        for (int i = 0; i < BLOCK; i++)
            in_block += ends_line(at + i);
        count += in_block;
    }
    for (; at < end; at++)
        count += ends_line(at);
    return count;
}

static void begin_row(struct reader *reader, struct row *row)
{
    csv_set_delim(&reader->rows->parser, (unsigned char)row->layout.delimiter);
    row->layout.cells = 0;
    row->part_count = reader->format.parts;
}

static void end_row(struct reader *reader, struct row *row, const char *start)
{
    if (row->state == ROW_WHOLE)
        row->lines = row->spans_lines ? count_line_ends(start, row->end) : 1;
    (void)csv_fini(&reader->rows->parser, NULL, NULL, NULL);
}

void parse_names(struct reader *reader, struct row *row, const char *start, const char *end)
{
    begin_row(reader, row);
    parse_on(reader, row, start, end, true);
    end_row(reader, row, start);
}

const struct row *parse_data(struct reader *reader, char delimiter, const char *start,
                             const char *end, bool last)
{
    struct row_reader *rows = reader->rows;
    struct row *row = &rows->row;
    if (!rows->is_paused) {
        *row = (struct row){.layout = reader->findings.layout,
                            .copy = rows->cells,
                            .copy_room = sizeof rows->cells,
                            .parts = rows->parts};
        row->layout.delimiter = delimiter;
        memset(rows->parts, 0, reader->format.parts * sizeof *rows->parts);
        begin_row(reader, row);
    }
    /* The lines of a bad row are read again as rows, and each must not search the same text. */
    struct bad_end *bad_end = &rows->bad_ends[rows->guess];
    bool may_span = reader->line >= bad_end->line;
    parse_on(reader, row, start, end, may_span);
    rows->is_paused = row->state == ROW_OPEN && may_span && !last;
    if (rows->is_paused)
        return NULL;
    if (row->state == ROW_OPEN && !may_span)
        row->state = bad_end->state;
    else if (row->state != ROW_WHOLE && row->spans_lines)
        *bad_end = (struct bad_end){reader->line + count_line_ends(start, start + row->parsed),
                                    row->state};
    end_row(reader, row, start);
    return row;
}

void refuse_row(struct reader *reader, const struct row *row, const char *at)
{
    const char *hint =
        row->layout.delimiter == '\t' ? "; if quotes are ordinary text, use --format tsv" : "";
    if (row->state == ROW_NO_MEMORY)
        refuse(reader, "out of memory");
    else if (row->state == ROW_TOO_LONG)
        refuse_long_record(reader, at, MAX_RECORD);
    else if (row->state == ROW_BAD_QUOTE)
        refuse_record(reader,
                      "text follows a closing quote: a quote is missing, or one inside a quoted "
                      "cell is not doubled%s",
                      hint);
    else if (row->state == ROW_OPEN && reader->has_nul)
        refuse_nul(reader, at);
    else
        refuse_record(reader, "a quote is never closed%s", hint);
}
