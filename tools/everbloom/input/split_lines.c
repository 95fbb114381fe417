/* Records that are lines: whole, one field of each, or raw bytes. Keys point into the input. */
#include "input/split.h"

/* The Nth word of trimmed text; empty if there are fewer. */
static evb_key nth_field(evb_key text, uint64_t field)
{
    const char *at = text.data;
    const char *end = at + text.size;
    for (;;) {
        const char *word = at;
        while (at < end && !is_white(*at))
            at++;
        if (--field == 0 || at == word)
            return (evb_key){word, (size_t)(at - word)};
        while (at < end && is_white(*at))
            at++;
    }
}

/* Real lists hold stray CRs. But an input with no LF at all would become one key. */
static bool accept_inner_cr(struct reader *reader)
{
    if (reader->line == 1 && reader->ended) {
        refuse(reader, "the lines end in a carriage return alone; " CR_ADVICE);
        return false;
    }
    tally_line(&reader->findings.inner_cr, reader->line);
    return true;
}

static bool has_remark(evb_key text, char comment)
{
    return memmem(text.data, text.size, (char[]){' ', comment}, 2) ||
           memmem(text.data, text.size, (char[]){'\t', comment}, 2);
}

const char *split_lines(struct reader *reader, struct batch *batch, const char *at, const char *end)
{
    const struct format format = reader->format;
    const bool has_cr = !format.raw && memchr(at, '\r', (size_t)(end - at));
    for (; batch->count < BATCH_KEYS; reader->line++) {
        const char *line_end = memchr(at, format.nul_ends ? '\0' : '\n', (size_t)(end - at));
        if (!line_end)
            break;
        size_t size = (size_t)(line_end - at);
        if (size > MAX_RECORD && size - (has_cr && line_end[-1] == '\r') > MAX_RECORD) {
            refuse_long_record(reader, at, size);
            break;
        }
        evb_key key = format.raw ? (evb_key){at, size} : trim(after_bom(at, line_end), line_end);
        if (has_cr && memchr(key.data, '\r', key.size) && !accept_inner_cr(reader))
            break;
        bool wanted = (key.size || format.raw) && !is_comment(&format, key);
        if (wanted && format.field) {
            key = nth_field(key, format.field);
            wanted = key.size;
            if (!wanted)
                tally_line(&reader->findings.keyless, reader->line);
        } else if (wanted && format.comment && !format.raw && has_remark(key, format.comment)) {
            tally_line(&reader->findings.remarks, reader->line);
        }
        if (wanted)
            batch_append(batch, key, at, size + 1);
        at = line_end + 1;
    }
    return at;
}
