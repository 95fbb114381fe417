/* Recognises files that are not text, so that the message can say what to do with them. */
#include "input/split.h"

static bool is_control(char c)
{
    return (unsigned char)c < ' ' && !is_white(c);
}

#define EXPORT_ADVICE "; export the keys as CSV or JSON Lines"

static const struct foreign_file {
    const char *signature;
    const char *description;
} foreign_files[] = {
    {"PAR1", "a Parquet file" EXPORT_ADVICE},
    {"ARROW1", "an Arrow file" EXPORT_ADVICE},
    {"Obj\1", "an Avro file" EXPORT_ADVICE},
    {"SQLite format 3", "an SQLite database" EXPORT_ADVICE},
    {"PK\3", "a zip archive or a spreadsheet; unpack the archive, or save the sheet as CSV"},
    {"\x04\x22\x4d\x18", "compressed with LZ4; pipe it through 'lz4 -dc'"},
};

static const struct foreign_file *foreign_file_at(evb_key start)
{
    for (size_t i = 0; i < sizeof foreign_files / sizeof *foreign_files; i++)
        if (starts_with(start, foreign_files[i].signature))
            return &foreign_files[i];
    return NULL;
}

bool refuse_foreign_file(struct reader *reader, evb_key start)
{
    const struct foreign_file *file = foreign_file_at(start);
    size_t size = file ? strlen(file->signature) : start.size;
    if (size == start.size || !is_control(((const char *)start.data)[size]))
        return false;
    refuse(reader, "this is %s", file->description);
    return true;
}

bool is_binary(evb_key first_line)
{
    const char *text = first_line.data;
    if (!memchr(text, '\0', first_line.size))
        return false;
    for (size_t i = 0; i < first_line.size; i++)
        if (is_control(text[i]) && text[i] && text[i] != '\033') /* logs have colours */
            return true;
    return starts_with(first_line, "\xff\xfe") || starts_with(first_line, "\xfe\xff") ||
           memmem(text, first_line.size, "\0ustar", 6);
}

void refuse_nul(struct reader *reader, const char *record)
{
    const struct foreign_file *file =
        reader->line == 1 ? foreign_file_at(between(record, strchr(record, '\0'))) : NULL;
    if (file)
        refuse(reader, "this is %s", file->description);
    else
        refuse_record(reader,
                      "a NUL byte, so this is not plain text: convert UTF-16 with iconv, unpack a "
                      "zip or tar archive%s",
                      is_table(&reader->format) ? ", or save a spreadsheet as CSV"
                                                : ", or use --raw or -z for binary keys");
}
