/* The table of formats, and telling the user what an input seems to be. */
#include <stdlib.h>

#include "foreign/reader.h"

#define OTHER_FUNNEL                                                                               \
    "the filter may have been made with another Guava Funnel: 'guava' is for UTF-8 strings and "   \
    "bytes, 'guava-long' and 'guava-int' for numbers in plain decimal"
#define OTHER_BYTES "the program that added it may have changed it first, or used another encoding"
#define GUAVA_HINT                                                                                 \
    "it looks like a Guava filter, so import it from the format 'guava', or from 'guava-long' or " \
    "'guava-int' if it holds numbers"

/* In the order of enum foreign_format. */
static const struct format {
    bool (*seems)(const struct head *);
    void (*read)(struct reader *);
    const char *hint;
    const char *key_advice;
} FORMATS[FOREIGN_FORMATS] = {
    {seems_pybloom, read_pybloom,
     "it looks like a pybloom_live filter, so import it from the format 'pybloom'",
     "pybloom_live takes a key that is not a string as its str(), so bytes become the text "
     "b'...'; or " OTHER_BYTES},
    {seems_redisbloom, read_redisbloom,
     "it looks like the DUMP of a RedisBloom filter, so import it from the format 'redisbloom'",
     "the client that added it may have serialised it, or used another encoding"},
    {seems_guava, read_guava, GUAVA_HINT, OTHER_FUNNEL},
    {seems_guava, read_guava, GUAVA_HINT, OTHER_FUNNEL},
    {seems_guava, read_guava, GUAVA_HINT, OTHER_FUNNEL},
    {seems_go_bloom, read_go_bloom,
     "it looks like a bits-and-blooms filter, so import it from the format 'go-bloom'",
     "a number may have been added as its 4 or 8 bytes; or " OTHER_BYTES
     "; or the file is from an early willf/bloom, which hashed with FNV and cannot be taken over"},
    {seems_dcso, read_dcso, "it looks like a DCSO filter, so import it from the format 'dcso'",
     OTHER_BYTES "; or the file is from before June 2018, and cannot be taken over"},
};

#define PICKLE_HINT                                                                                \
    "it looks like a Python pickle; load it with pybloom_live, save it with tofile(), and import " \
    "that from the format 'pybloom'"
#define REPLY_HINT "it is an error message from Redis, which was saved in place of the DUMP"

/* Things that users have in place of a file that can be read. */
static const struct {
    const char *start;
    const char *hint;
} SIGNATURES[] = {
    {"EVBEXPRT", "it is an everbloom export, so import it without a format"},
    {"\x1f\x8b\x08", "it looks like a gzip file, so unpack it first"},
    {"\x28\xb5\x2f\xfd", "it looks like a zstd file, so unpack it first"},
    {"\3757zXZ", "it looks like an xz file, so unpack it first"},
    {"BZh", "it looks like a bzip2 file, so unpack it first"},
    {"\x80\x02", PICKLE_HINT},
    {"\x80\x03", PICKLE_HINT},
    {"\x80\x04", PICKLE_HINT},
    {"\x80\x05", PICKLE_HINT},
    {"ccopy_reg\n", PICKLE_HINT},
    {"{\"m\":", "it looks like the JSON of a bits-and-blooms filter; save the filter with "
                "WriteTo(), and import that from the format 'go-bloom'"},
    {"\"\\a\\x81", "it looks like redis-cli's quoted form of a DUMP; run redis-cli with --raw, and "
                   "import that from the format 'redisbloom'"},
    {"NOAUTH ", REPLY_HINT},
    {"NOPERM ", REPLY_HINT},
    {"MOVED ", REPLY_HINT},
    {"ERR ", REPLY_HINT},
    {"REDIS0", "it looks like a whole RDB file of Redis; import the reply to DUMP for one key, "
               "from the format 'redisbloom'"},
    {"\xac\xed", "it looks like a serialised Java object; save a Guava filter with writeTo(), and "
                 "import that from the format 'guava'"},
};

static const char *hint_for(const struct head *head)
{
    const struct format *fitting = NULL;
    for (const struct format *format = FORMATS; format < FORMATS + FOREIGN_FORMATS; format++)
        if (format->seems(head) && (!fitting || fitting->seems == seems_guava)) /* the vaguest */
            fitting = format;
    if (fitting)
        return fitting->hint;
    if (head->size == 1 && head->bytes[0] == '\n')
        return "it is an empty line, which redis-cli prints for the DUMP of a missing key";
    for (size_t i = 0; i < sizeof SIGNATURES / sizeof *SIGNATURES; i++)
        if (memcmp(head->bytes, SIGNATURES[i].start, strlen(SIGNATURES[i].start)) == 0)
            return SIGNATURES[i].hint;
    return NULL;
}

const char *foreign_hint(const void *head, size_t size, int fd)
{
    uint64_t left = fd < 0 ? 0 : bytes_left_in(fd);
    struct head start = {.size = size < HEAD_BYTES ? size : HEAD_BYTES,
                         .total = left == UNKNOWN_SIZE ? left : size + left};
    memcpy(start.bytes, head, start.size);
    return hint_for(&start);
}

const char *foreign_key_advice(enum foreign_format format)
{
    return FORMATS[format].key_advice;
}

int foreign_format_named(const char *name, enum foreign_format *format)
{
    for (*format = 0; name && *format < FOREIGN_FORMATS; ++*format)
        if (strcmp(name, FOREIGN_NAMES[*format]) == 0)
            return 0;
    return fail(EVB_INVALID, "the format to import from must be pybloom, redisbloom, guava, "
                             "guava-long, guava-int, go-bloom or dcso");
}

static void read_file(struct reader *reader, const struct format *format)
{
    const char *hint = hint_for(&reader->head);
    if (hint && strcmp(hint, format->hint) == 0)
        hint = NULL;
    reader->seems_other = hint && reader->head.total != UNKNOWN_SIZE;
    format->read(reader);
    /* Another format's header may pass for this one's, with sizes that mean nothing. */
    if (hint && (reader->code == EVB_DAMAGED || reader->code == EVB_NO_SPACE))
        reader->code = fail(EVB_DAMAGED, "the input does not fit the format '%s'; %s",
                            FOREIGN_NAMES[format - FORMATS], hint);
}

int foreign_read(int fd, const evb_import_options *options, struct sink *sink,
                 struct old_filter *old)
{
    enum foreign_format format = 0;
    int code = foreign_format_named(options->from, &format);
    if (code)
        return code;
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return fail_memory();
    *old = (struct old_filter){.directory.format = format, .probes = 1};
    reader->old = old;
    reader->sink = sink;
    reader->max_bytes = options->max_bytes;
    input_open(reader, fd);
    if (options->first_chunk.data)
        read_scandump(reader, options->first_chunk);
    else
        read_file(reader, FORMATS + format);
    write_list(reader);
    code = reader->code;
    free(reader);
    return code;
}
