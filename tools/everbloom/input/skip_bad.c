/*
 * --skip-bad: where a bad record ends. That is at its first line end, as a quote that was never
 * closed must not take the good rows below it. A row goes on only over lines that are plainly the
 * rest of a quoted cell: each has fewer cells than the header, and the last closes the quote.
 */
#include "input/split.h"

enum {
    JUDGED_BYTES = 512, /* a tar archive's header */
    LOOKAHEAD_BYTES = READ_BYTES
};

bool forgive(struct reader *reader)
{
    struct findings *findings = &reader->findings;
    if (!reader->format.skips_bad || !findings->error[0] || !reader->bad_cause)
        return false;
    if (!findings->bad.count)
        (void)snprintf(findings->bad_cause, sizeof findings->bad_cause, "%s", reader->bad_cause);
    tally_line(&findings->bad, reader->line);
    findings->error[0] = '\0';
    return true;
}

bool start_passing(struct reader *reader)
{
    if (!forgive(reader))
        return false;
    reader->passing = (struct passing){
        .stage = reader->line == 1 && !reader->format.raw ? PASSING_FIRST_BYTES : PASSING_LINE,
        .is_overlong = reader->rest_size > reader->limit,
    };
    return true;
}

/* A crash leaves NULs in text. In any other file, the lines that have none are no keys either. */
static void judge_first_bytes(struct reader *reader, const char *at, const char *end)
{
    size_t size = end - at < JUDGED_BYTES ? (size_t)(end - at) : JUDGED_BYTES;
    const char *line_end = memchr(at, '\n', size);
    if (!line_end && size < JUDGED_BYTES)
        return;
    if (is_binary(between(at, line_end ? line_end : at + size))) {
        reader->findings.bad.count = 0;
        reader->format.skips_bad = false;
        refuse_nul(reader, at);
    } else {
        reader->passing.stage = PASSING_LINE;
    }
}

static size_t count_of(char c, const char *at, const char *end)
{
    size_t count = 0;
    for (; (at = memchr(at, c, (size_t)(end - at))); at++)
        count++;
    return count;
}

/* As next_line(), for text that may hold NULs. */
static const char *past_row_line(const char *at, const char *end, const char **text_end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    *text_end = at;
    if (at == end || (*at == '\r' && at + 1 == end))
        return NULL;
    return at + (at[0] == '\r' && at[1] == '\n' ? 2 : 1);
}

/* What has come of the line is let go at once, so an endless one takes no memory. */
static const char *pass_line(struct reader *reader, const char *at, const char *end)
{
    struct passing *passing = &reader->passing;
    const char *text_end = end;
    const char *next;
    if (is_table(&reader->format)) {
        next = past_row_line(at, end, &text_end);
        passing->in_quotes ^=
            reader->format.syntax != SYNTAX_TSV && count_of('"', at, text_end) % 2;
    } else if ((next = memchr(at, reader->format.nul_ends ? '\0' : '\n', (size_t)(end - at)))) {
        next++;
    }
    if (!next)
        return text_end;
    reader->line++;
    passing->stage =
        passing->in_quotes && reader->findings.layout.cells > 1 ? PASSING_CELL : NOT_PASSING;
    return next;
}

/* Whether the line's last quote starts a cell, as in a second row that is torn. */
static bool opens_cell(const char *line, const char *end, char delimiter)
{
    const char *quote = memrchr(line, '"', (size_t)(end - line));
    bool text_follows = trim(quote + 1, end).size && quote[1] != delimiter;
    return text_follows && (quote == line || quote[-1] == delimiter);
}

static const char *pass_cell(struct reader *reader, const char *start, const char *end)
{
    const struct layout *layout = &reader->findings.layout;
    const bool sees_enough = end - start >= LOOKAHEAD_BYTES;
    end = sees_enough ? start + LOOKAHEAD_BYTES : end;
    reader->passing.stage = NOT_PASSING;
    uint64_t lines = 0;
    const char *at = start;
    for (const char *text_end, *next; (next = past_row_line(at, end, &text_end)); at = next) {
        lines++;
        if (count_of(layout->delimiter, at, text_end) + 1 >= layout->cells)
            return start;
        if (count_of('"', at, text_end) % 2 == 0)
            continue;
        if (opens_cell(at, text_end, layout->delimiter))
            return start;
        reader->line += lines;
        return next;
    }
    /* A cell that is past the limit is too long to look over. */
    if (sees_enough && reader->passing.is_overlong && lines) {
        reader->passing.stage = PASSING_CELL;
        reader->line += lines;
        return at;
    }
    if (!sees_enough && !reader->ended)
        reader->passing.stage = PASSING_CELL;
    return start;
}

const char *pass_over(struct reader *reader, const char *at, const char *end)
{
    if (reader->passing.stage == PASSING_FIRST_BYTES)
        judge_first_bytes(reader, at, end);
    if (reader->passing.stage == PASSING_LINE)
        at = pass_line(reader, at, end);
    for (const char *before = NULL; reader->passing.stage == PASSING_CELL && at != before;)
        at = pass_cell(reader, before = at, end);
    return at;
}
