/* The errors that the reader and the splitters record. */
#include <inttypes.h>
#include <stdarg.h>

#include "input/split.h"

void refuse(struct reader *reader, const char *format, ...)
{
    char *error = reader->findings.error;
    size_t room = sizeof reader->findings.error;
    int used = snprintf(error, room, "%s %" PRIu64 ": ",
                        reader->format.nul_ends ? "record" : "line", reader->line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error + used, room - (size_t)used, format, arguments);
    va_end(arguments);
}

void refuse_long_record(struct reader *reader, const char *record, size_t size)
{
    const char *hint = "";
    if (is_table(&reader->format) && memchr(record, '"', size))
        hint = "; is a quote left open?";
    else if (!reader->format.raw && !is_table(&reader->format) && memchr(record, '\r', MAX_RECORD))
        hint = "; if its lines end in CR alone, " CR_ADVICE;
    refuse(reader, "the record is longer than the limit of 1 MiB%s", hint);
}

void refuse_nul(struct reader *reader)
{
    refuse(reader,
           "a NUL byte, so this is not plain text: convert UTF-16 with iconv, unpack a zip or tar "
           "archive%s",
           is_table(&reader->format) ? ", or save a spreadsheet as CSV"
                                     : ", or use --raw or -z for binary keys");
}
