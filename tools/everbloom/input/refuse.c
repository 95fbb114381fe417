/* The errors that the reader and the splitters record. */
#include <inttypes.h>
#include <stdarg.h>

#include "input/split.h"

/* Returns where the cause starts. */
__attribute__((format(printf, 2, 0))) static const char *
write_error(struct reader *reader, const char *format, va_list arguments)
{
    char *error = reader->findings.error;
    size_t room = sizeof reader->findings.error;
    int used = snprintf(error, room, "%s %" PRIu64 ": ",
                        reader->format.nul_ends ? "record" : "line", reader->line);
    (void)vsnprintf(error + used, room - (size_t)used, format, arguments);
    return error + used;
}

void refuse(struct reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)write_error(reader, format, arguments);
    reader->bad_cause = NULL;
    va_end(arguments);
}

void refuse_record(struct reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reader->bad_cause = write_error(reader, format, arguments);
    va_end(arguments);
}

void refuse_long_record(struct reader *reader, const char *record, size_t size)
{
    bool has_cr =
        !reader->format.raw && !is_table(&reader->format) && memchr(record, '\r', MAX_KEY);
    const char *hint = has_cr ? "; if its lines end in CR alone, " CR_ADVICE : "";
    if (is_table(&reader->format) && memchr(record, '"', size))
        hint = "; is a quote left open?";
    /* Such a first line is likely to be the whole input. */
    (has_cr && reader->line == 1 ? refuse : refuse_record)(
        reader, "the record is longer than the limit of %zu MiB%s", reader->limit >> 20, hint);
}

void refuse_long_key(struct reader *reader, bool is_whole_record)
{
    refuse_record(reader, is_whole_record ? "the record is longer than the limit of 1 MiB for a key"
                                          : "the key is longer than the limit of 1 MiB");
}

/* A page's script has a few lines such as window.location. A list served as a page has many. */
void refuse_if_no_list(struct reader *reader)
{
    const struct findings *found = &reader->findings;
    const bool is_page = found->keyless_text[0] == '<';
    if (found->keyless.count <= found->keys || (found->keys && !is_page))
        return;
    reader->line = found->keyless.first_line;
    refuse(reader, "%s gave a key, as %s. This one starts: %s",
           found->keys ? "hardly a line" : "no line",
           is_page ? "this looks like a web page and not a block list"
                   : "no rule blocks a whole domain",
           found->keyless_text);
}
