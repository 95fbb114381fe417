/* Records that are rows of CSV or TSV. */
#include "input/table.h"

void start_table(struct reader *reader)
{
    struct format *format = &reader->format;
    struct layout *layout = &reader->findings.layout;
    if (!(reader->rows = calloc(1, sizeof *reader->rows)) || csv_init(&reader->rows->parser, 0))
        refuse(reader, "out of memory");
    /* Release 1.0 had only one --column, and took a repeated header for data. */
    reader->findings.skips_extra_headers = format->syntax || format->delimiter || format->parts > 1;
    if (format->syntax == SYNTAX_TSV && !format->delimiter)
        format->delimiter = '\t';
    reader->header_settled = !format->columns[0];
    reader->delimiter_known = format->columns[0] || format->delimiter;
    layout->delimiter = (char)(format->delimiter ? format->delimiter : ',');
    for (size_t i = 0; !format->columns[0] && i < format->parts; i++)
        layout->columns[i] = format->fields[i] - 1;
}

static bool has_every_part(const struct row *row)
{
    for (size_t i = 0; i < row->part_count; i++)
        if (!row->parts[i].data)
            return false;
    return row->state == ROW_WHOLE;
}

/*
 * With no header, the delimiter is the first of the usual ones that gives a row the fields asked
 * for. Returns NULL if that needs more text.
 */
static const struct row *read_row(struct reader *reader, const char *at, const char *end, bool last)
{
    static const char usual[USUAL_DELIMITERS] = {',', ';', '\t'};
    struct row_reader *rows = reader->rows;
    while (!reader->delimiter_known) {
        const struct row *row = parse_data(reader, usual[rows->guess], at, end, last);
        if (!row)
            return NULL;
        /* A delimiter that the row lacks would hide a bad quote, and make every row one cell. */
        bool hides = reader->format.skips_bad && rows->guess && row->layout.cells == 1;
        if (has_every_part(row) && !hides) {
            reader->delimiter_known = true;
            reader->findings.layout.delimiter = usual[rows->guess];
            return row;
        }
        /* If none fits, the comma is used. It has been tried on this text, so cannot need more. */
        if ((rows->guess = (rows->guess + 1) % USUAL_DELIMITERS) == 0)
            break;
    }
    return parse_data(reader, reader->findings.layout.delimiter, at, end, last);
}

/* A title that is just the name, above a header that lacks it, looks like a file of one column. */
static void watch_lone_column(struct reader *reader, const struct row *row, const char *at)
{
    bool lone = reader->header ? reader->findings.layout.cells == 1 : row->layout.cells == 1;
    reader->one_column =
        !lone || reader->format.delimiter || *at == '"' || at + strcspn(at, ",;\t") >= row->end;
    reader->findings.splittable = !reader->one_column;
}

static bool repeats_header(const struct reader *reader, evb_key text)
{
    const char *end = reader->header + reader->header_size;
    evb_key header = trim(after_bom(reader->header, end), end);
    return text.size == header.size && memcmp(text.data, header.data, text.size) == 0;
}

/* Returns false for a row that is no data. In one column, a key may be the same as its name. */
static bool watch_row(struct reader *reader, const struct row *row, const char *at, evb_key text)
{
    struct findings *findings = &reader->findings;
    if (!reader->one_column)
        watch_lone_column(reader, row, at);
    if (!reader->header)
        return true;
    if (row->last_filled > findings->layout.cells)
        tally_line(&findings->overfull, reader->line);
    if (row->lines > 1 && findings->layout.delimiter == '\t' && !reader->format.syntax)
        tally_line(&findings->long_rows, reader->line);
    if (*at == '#' && reader->header[0] == '#' && row->layout.cells < findings->layout.cells)
        tally_line(&findings->comment_rows, reader->line);
    if (!repeats_header(reader, text))
        return true;
    tally_line(&findings->extra_headers, reader->line);
    findings->skips_extra_headers &= findings->layout.cells > 1;
    return !findings->skips_extra_headers;
}

static const char *take_row(struct reader *reader, struct batch *batch, const char *at,
                            const char *end, bool last)
{
    const struct row *row = read_row(reader, at, end, last);
    if (row && row->state != ROW_WHOLE)
        refuse_row(reader, row, at);
    if (!row || row->state != ROW_WHOLE)
        return NULL;
    evb_key text = trim(after_bom(at, row->end), row->end);
    bool is_data = watch_row(reader, row, at, text);
    /* Spreadsheets leave out a row's last cells if they are empty. */
    bool has_key = (row->copy > reader->rows->cells || row->key_too_long) &&
                   (reader->header || has_every_part(row));
    if (is_data && !has_key)
        skip_keyless(reader, text);
    else if (is_data && row->key_too_long)
        refuse_long_key(reader, row->layout.cells == 1);
    else if (is_data)
        (void)append_parts(reader, batch, row->parts,
                           (struct iovec){(void *)at, (size_t)(row->end - at)});
    if (reader->findings.error[0] && !forgive(reader))
        return NULL;
    reader->line += row->lines;
    return row->end;
}

/* Returns what follows the line or row, or NULL if it is refused or needs more text. */
static const char *take_next(struct reader *reader, struct batch *batch, const char *at,
                             const char *end, bool last)
{
    if (!reader->rows->is_paused) {
        const char *text_end;
        const char *next = next_line(at, end, &text_end);
        if (!next)
            return NULL;
        if (text_end - at > MAX_RECORD) {
            refuse_long_record(reader, at, MAX_RECORD);
            return NULL;
        }
        const char *start = after_bom(at, text_end);
        bool comment = is_comment_row(reader, start);
        if (!trim(start, text_end).size || (comment && reader->header_settled)) {
            reader->line++;
            return next;
        }
        if (comment)
            return seek_header_in_comment(reader, at, next, end);
    }
    return reader->header_settled ? take_row(reader, batch, at, end, last)
                                  : seek_header(reader, batch, at, end, last);
}

const char *split_table(struct reader *reader, struct batch *batch, const char *at, const char *end)
{
    const bool last = reader->ended || reader->has_nul; /* no more text will follow this */
    /* The header travels in a batch of its own. */
    while (batch_has_room(batch) && !batch->header.iov_len && !reader->findings.error[0]) {
        const char *next = take_next(reader, batch, at, end, last);
        if (!next)
            break;
        at = next;
    }
    if (reader->ended && !reader->has_nul && !reader->header_settled && !reader->findings.error[0])
        finish_header(reader, batch);
    return at;
}
