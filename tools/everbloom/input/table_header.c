/* Finds a table's header, and with it the delimiter and the key's columns. */
#include "common/clock.h"
#include "input/table.h"

enum {
    MAX_LINES_ABOVE_HEADER = 100,
    PATIENCE_MS = 1000
};

/* The index of the first name that the row lacks, or else the number of names. */
static size_t names_found(const struct row *row)
{
    size_t count = 0;
    while (count < row->part_count && row->likeness[count])
        count++;
    return count;
}

static bool is_header(const struct row *row)
{
    return row->part_count && names_found(row) == row->part_count;
}

/*
 * Reads a row with each delimiter, and returns the widest reading that holds the names, or else
 * the widest. NUL, which no text holds, is the delimiter of a file with one column.
 */
static struct row read_as_header(struct reader *reader, const char *at, const char *end, bool last)
{
    static const char usual[] = {'\0', ',', ';', '\t'};
    const struct format *format = &reader->format;
    evb_key names[MAX_PARTS];
    for (size_t i = 0; i < format->parts; i++)
        names[i] = trim(format->columns[i], strchr(format->columns[i], '\0'));
    struct row best = {.state = ROW_WHOLE};
    bool undecided = false;
    for (size_t i = 0; i < (format->delimiter ? 1 : sizeof usual); i++) {
        struct row row = {.names = names,
                          .layout.delimiter =
                              (char)(format->delimiter ? format->delimiter : usual[i])};
        parse_names(reader, &row, at, end);
        undecided |= row.state == ROW_OPEN && !last;
        bool wider = row.layout.cells > best.layout.cells;
        if (row.state == ROW_WHOLE &&
            (is_header(&row) == is_header(&best) ? wider : is_header(&row)))
            best = row;
    }
    best.names = NULL;
    if (undecided && !is_header(&best))
        best.state = ROW_OPEN;
    return best;
}

/* Hands the header to the batch. */
static void settle_header(struct reader *reader, struct batch *batch)
{
    batch->header = (struct iovec){reader->header, reader->header_size};
    reader->header_settled = true;
    reader->patience_ms = 0;
    if (reader->widest_cells > 1 && reader->widest_cells >= reader->findings.layout.cells)
        reader->findings.rival_line = reader->widest_line;
}

static void keep_header(struct reader *reader, const struct row *row, const char *at)
{
    struct findings *findings = &reader->findings;
    if (reader->header && !reader->header_is_comment)
        tally_line(&findings->above_header, findings->header_line);
    free(reader->header);
    reader->header_size = (size_t)(row->end - at);
    reader->header = strndup(at, reader->header_size);
    findings->header_line = reader->line;
    findings->layout = row->layout;
    if (!reader->header)
        refuse(reader, "out of memory");
}

static bool has_namesakes(const struct row *row)
{
    for (size_t i = 0; i < row->part_count; i++)
        if (row->namesakes[i] > 1)
            return true;
    return false;
}

static void refuse_namesakes(struct reader *reader, const struct row *row)
{
    for (size_t i = 0; i < row->part_count; i++)
        if (row->namesakes[i] > 1)
            refuse(reader, "the header has %u columns named '%s'", row->namesakes[i],
                   reader->format.columns[i]);
}

static void refuse_missing_column(struct reader *reader)
{
    const struct format *format = &reader->format;
    const char *column = format->columns[reader->missing_column];
    if (!reader->widest_line) {
        reader->line = 1;
        refuse(reader, "no column '%s': there is no header row", column);
        return;
    }
    const char *options = reader->widest[0] == '#' && !format->comment ? "--comment '#'"
                          : reader->widest_cells == 1 || reader->widest[0] == '{'
                              ? likely_options(format, reader->widest)
                              : NULL;
    reader->line = reader->widest_line;
    refuse(reader, "no column '%s' in the header: %s; %s%s", column, reader->widest,
           options ? "try " : "if there is no header, use --format csv --field N",
           options ? options : "");
}

static void skip_title(struct reader *reader, const struct row *row, evb_key text)
{
    if (!reader->widest_line || row->filled > reader->widest_cells) {
        reader->widest_cells = row->filled;
        reader->widest_line = reader->line;
        reader->missing_column = names_found(row) % reader->format.parts;
        (void)snprintf(reader->widest, sizeof reader->widest, "%.*s", (int)text.size,
                       (const char *)text.data);
    }
    tally_line(&reader->findings.above_header, reader->line++);
    if (reader->findings.above_header.count > MAX_LINES_ABOVE_HEADER)
        refuse_missing_column(reader);
}

const char *seek_header_in_comment(struct reader *reader, const char *at, const char *next,
                                   const char *end)
{
    if (!reader->header || reader->header_is_comment) {
        const char *names = after_bom(at, next);
        names += strspn(names, (char[]){' ', reader->format.comment, '\0'});
        struct row row = read_as_header(reader, names, end, true);
        if (is_header(&row) && row.end == next && !has_namesakes(&row)) {
            reader->header_is_comment = true;
            keep_header(reader, &row, at);
        }
    }
    reader->line++;
    return next;
}

enum outlook {
    HEADER_BELOW,
    NO_HEADER_BELOW,
    NOT_KNOWN_YET
};

static enum outlook look_below(struct reader *reader, const char *start, const char *end, bool last)
{
    uint64_t lines = reader->findings.above_header.count;
    const char *text_end;
    for (const char *at = start, *next; (next = next_line(at, end, &text_end)); at = next) {
        const char *text = after_bom(at, text_end);
        if (!trim(text, text_end).size || is_comment_row(reader, text))
            continue;
        struct row row = read_as_header(reader, at, end, last);
        if (is_header(&row))
            return HEADER_BELOW;
        if (row.state == ROW_OPEN)
            break;
        if (++lines > MAX_LINES_ABOVE_HEADER)
            return NO_HEADER_BELOW;
    }
    return last || reader->impatient || end - start > MAX_KEY ? NO_HEADER_BELOW : NOT_KNOWN_YET;
}

/*
 * A comment is the header only if no row is, as release 1.0 would have taken that one. A live
 * input is given a second to show it.
 */
static const char *weigh_comment(struct reader *reader, struct batch *batch, const char *at,
                                 const char *end, bool last)
{
    enum outlook outlook =
        reader->rows->is_paused ? NO_HEADER_BELOW : look_below(reader, at, end, last);
    if (outlook == NOT_KNOWN_YET) {
        if (!reader->patience_ms)
            reader->patience_ms = now_ms() + PATIENCE_MS;
        return NULL;
    }
    if (outlook == NO_HEADER_BELOW) {
        const struct layout *layout = &reader->findings.layout;
        const struct row *row = parse_data(reader, layout->delimiter, at, end, last);
        if (!row)
            return NULL;
        if (row->state != ROW_WHOLE) {
            refuse_row(reader, row, at);
            return NULL;
        }
        /* A label before the names, as in "#fields", would shift every column by one. */
        if (row->layout.cells == layout->cells) {
            settle_header(reader, batch);
            return at;
        }
        refuse(reader,
               "the row has %zu cells, but the header in the comment above has %zu; use "
               "--format with --field N",
               row->layout.cells, layout->cells);
    }
    free(reader->header);
    reader->header = NULL;
    reader->header_is_comment = false;
    reader->findings.header_line = reader->patience_ms = 0;
    return at;
}

/*
 * The header is the first row that holds the names. If one name stands alone there it may be a
 * title, so the next row takes over if it holds the name among others.
 */
const char *seek_header(struct reader *reader, struct batch *batch, const char *at, const char *end,
                        bool last)
{
    if (reader->header_is_comment)
        return weigh_comment(reader, batch, at, end, last);
    struct row row = read_as_header(reader, at, end, last);
    if (row.state == ROW_OPEN)
        return NULL;
    if (is_header(&row) && (!reader->header || row.filled > 1)) {
        keep_header(reader, &row, at);
        refuse_namesakes(reader, &row);
        reader->line += row.lines;
        if (row.filled > 1 && !reader->findings.error[0])
            settle_header(reader, batch);
        return row.end;
    }
    const char *text_end;
    const char *next = next_line(at, end, &text_end);
    if (!reader->header) {
        skip_title(reader, &row, trim(after_bom(at, end), text_end));
    } else if (row.filled == 0 && row.end == next) {
        skip_keyless(reader, trim(at, text_end));
        reader->line++;
    } else {
        settle_header(reader, batch);
        return at;
    }
    return next;
}

void finish_header(struct reader *reader, struct batch *batch)
{
    if (reader->header)
        settle_header(reader, batch);
    else
        refuse_missing_column(reader);
}
