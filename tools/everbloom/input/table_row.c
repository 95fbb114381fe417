/*
 * The cells of one row. libcsv gets one line at a time, so that we know where each row ends and
 * can print it as it came. A row that is not yet whole is parsed again after the next read.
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
    if (wanted)
        row->copy = mempcpy(row->copy, cell.data, cell.size);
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

void parse_row(struct reader *reader, struct row *row, const char *start, const char *end)
{
    csv_set_delim(&reader->parser, (unsigned char)row->layout.delimiter);
    row->layout.cells = 0;
    row->part_count = reader->format.parts;
    row->copy = reader->row_cells;
    for (size_t i = 0; row->parts && i < row->part_count; i++)
        row->parts[i] = (evb_key){0};
    for (const char *at = after_bom(start, end); row->state == ROW_OPEN; at = row->end) {
        const char *text_end;
        row->end = next_line(at, end, &text_end);
        if (text_end - start > MAX_RECORD)
            row->state = ROW_TOO_LONG;
        else if (row->end && reader->format.syntax == SYNTAX_TSV)
            parse_unquoted(row, at, text_end);
        else if (row->end)
            parse_line(&reader->parser, row, at, row->end);
        else
            break;
        row->lines++;
    }
    (void)csv_fini(&reader->parser, NULL, NULL, NULL);
}
