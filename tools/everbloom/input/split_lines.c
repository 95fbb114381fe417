/* Records that are lines: whole, some fields of each, or raw bytes. */
#include "input/split.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The Nth word of trimmed text; with NULL data if there are fewer. */
static evb_key nth_word(evb_key text, uint64_t field)
{
    const char *at = text.data;
    evb_key word;
    do
        word = next_word(&at, end_of(text));
    while (--field && word.size);
    return word.size ? word : (evb_key){0};
}

/* The line is not trimmed first, as the delimiter may be white space. */
static evb_key nth_field(struct iovec record, char delimiter, uint64_t field)
{
    const char *end = (const char *)record.iov_base + record.iov_len;
    for (const char *at = after_bom(record.iov_base, end);;) {
        const char *stop = memchr(at, delimiter, (size_t)(end - at));
        if (--field == 0)
            return trim(at, stop ? stop : end);
        if (!stop)
            return (evb_key){0};
        at = stop + 1;
    }
}

static bool take_fields(struct reader *reader, struct batch *batch, struct line line)
{
    const struct format *format = &reader->format;
    evb_key parts[MAX_PARTS];
    bool all_there = true;
    bool any_filled = false;
    for (size_t i = 0; i < format->parts; i++) {
        parts[i] = format->delimiter ? nth_field(line.record, format->delimiter, format->fields[i])
                                     : nth_word(line.text, format->fields[i]);
        all_there &= parts[i].data != NULL;
        any_filled |= parts[i].size != 0;
    }
    if (!all_there || !any_filled) {
        skip_keyless(reader, line.text);
        return true;
    }
    if (format->parts > 1)
        return append_parts(reader, batch, parts, line.record);
    if (parts[0].size > MAX_KEY) {
        refuse_long_key(reader, parts[0].size == line.text.size);
        return false;
    }
    if (reader->line <= WATCHED_LINES)
        watch_numbers(reader, parts, 1);
    if (!format->delimiter && format->fields[0] == 2)
        watch_second_word(reader, line.text, parts[0]);
    else if (format->fields[0] == 1 && reader->line <= WATCHED_LINES)
        watch_whole_line(reader, parts[0]);
    batch_append(batch, parts[0], line.record.iov_base, line.record.iov_len);
    return true;
}

/* Real lists hold stray CRs. But an input with no LF at all would become one key. */
static bool accept_inner_cr(struct reader *reader)
{
    if (reader->line == 1 && reader->ended) {
        refuse(reader, "the lines end in a carriage return alone; " CR_ADVICE);
        return false;
    }
    if (reader->format.syntax == SYNTAX_LINES)
        tally_line(&reader->findings.inner_cr, reader->line);
    return true;
}

static bool has_remark(evb_key text, char comment)
{
    return memmem(text.data, text.size, (char[]){' ', comment}, 2) ||
           memmem(text.data, text.size, (char[]){'\t', comment}, 2);
}

#ifdef __SSE2__
static uint64_t line_ends_in_64_bytes(const char *block)
{
    uint64_t ends = 0;
    _Pragma("GCC unroll 4") for (unsigned at = 0; at < 64; at += 16)
    {
        __m128i bytes = _mm_loadu_si128((const void *)(block + at));
        ends |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n'))) << at;
    }
    return ends;
}

/*
 * Takes lines for as long as each is its own key, with nothing to trim. A memchr() for each line
 * would have to wait for the one before.
 */
static const char *take_bare_lines(struct reader *reader, struct batch *batch, const char *at,
                                   const char *end)
{
    size_t count = batch->count;
    bool bare = end - at <= MAX_KEY;
    for (const char *block = at; bare && end - block >= 64 && count <= BATCH_KEYS - 64; block += 64)
        for (uint64_t ends = line_ends_in_64_bytes(block); ends; ends &= ends - 1) {
            const char *line_end = block + __builtin_ctzll(ends);
            /* As signed, the first byte of a byte-order mark is below a space too. */
            if (!(bare = (signed char)*at > ' ' && (unsigned char)line_end[-1] > ' '))
                break;
            batch->keys[count] = between(at, line_end);
            batch->records[count++] = (struct iovec){(void *)at, (size_t)(line_end + 1 - at)};
            at = line_end + 1;
        }
    reader->line += count - batch->count;
    batch->count = count;
    return at;
}
#endif

const char *split_lines(struct reader *reader, struct batch *batch, const char *at, const char *end)
{
    const struct format format = reader->format;
    const bool has_cr = reader->has_cr;
    bool (*const take)(struct reader *, struct batch *, struct line) =
        format.syntax == SYNTAX_JSON        ? take_json
        : format.syntax == SYNTAX_BLOCKLIST ? take_blocklist
        : format.parts                      ? take_fields
                                            : NULL;
#ifdef __SSE2__
    if (!take && !has_cr && !format.comment && !format.nul_ends && reader->line > WATCHED_LINES)
        at = take_bare_lines(reader, batch, at, end);
#endif
    for (; batch_has_room(batch); reader->line++) {
        const char *line_end = memchr(at, format.nul_ends ? '\0' : '\n', (size_t)(end - at));
        if (!line_end)
            break;
        size_t size = (size_t)(line_end - at);
        if (size > MAX_KEY && size - (has_cr && line_end[-1] == '\r') > reader->limit) {
            refuse_long_record(reader, at, size);
            break;
        }
        evb_key key = format.raw ? (evb_key){at, size} : trim(after_bom(at, line_end), line_end);
        if (has_cr && memchr(key.data, '\r', key.size) && !accept_inner_cr(reader))
            break;
        bool wanted = (key.size || format.raw) && !is_comment(&format, key);
        if (wanted && take) {
            if (!take(reader, batch, (struct line){{(void *)at, size + 1}, key}))
                break;
        } else if (wanted) {
            if (format.comment && !format.raw && has_remark(key, format.comment))
                tally_line(&reader->findings.remarks, reader->line);
            if (reader->line <= WATCHED_LINES && !format.raw) {
                watch_whole_line(reader, key);
                watch_numbers(reader, &key, 1);
            }
            batch_append(batch, key, at, size + 1);
        }
        at = line_end + 1;
    }
    return at;
}
