#include "resp/reply.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct error_count error_counts[] = {
    {.code = "ERR"},       {.code = "BUSYKEY"},
    {.code = "EXECABORT"}, {.code = "NOAUTH"},
    {.code = "NOPROTO"},   {.code = "OOM"},
    {.code = "READONLY"},  {.code = "WRONGPASS"},
    {.code = "WRONGTYPE"}, {0},
};

static struct error_count *kind_of_error(const char *text)
{
    size_t size = strcspn(text, " ");
    for (struct error_count *kind = error_counts; kind->code; kind++)
        if (strlen(kind->code) == size && memcmp(kind->code, text, size) == 0)
            return kind;
    return error_counts;
}

static void count_error(struct replies *out, struct error_count *kind)
{
    kind->count++;
    out->last_error = kind;
    out->has_new_error = true;
}

static void put_line(struct replies *out, char mark, const char *text)
{
    buffer_add(&out->buffer, &mark, 1);
    buffer_add(&out->buffer, text, strlen(text));
    buffer_add(&out->buffer, "\r\n", 2);
}

static void put_number(struct replies *out, char mark, int64_t number)
{
    char text[24];
    char *at = text + sizeof text;
    *--at = '\0';
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    put_line(out, mark, at);
}

void put_status(struct replies *out, const char *text)
{
    put_line(out, '+', text);
}

void put_error(struct replies *out, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    put_line(out, '-', text);
    count_error(out, kind_of_error(text));
}

void put_error_again(struct replies *out, size_t size)
{
    if (buffer_room(&out->buffer, size))
        buffer_add(&out->buffer, out->buffer.bytes + out->buffer.end - size, size);
    count_error(out, out->last_error);
}

void put_integer(struct replies *out, int64_t number)
{
    put_number(out, ':', number);
}

void put_bytes(struct replies *out, const void *bytes, size_t size)
{
    put_number(out, '$', (int64_t)size);
    buffer_add(&out->buffer, bytes, size);
    buffer_add(&out->buffer, "\r\n", 2);
}

void put_text(struct replies *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

void put_and_free(struct replies *out, struct buffer *text)
{
    if (text->failed)
        put_error(out, "ERR out of memory");
    else
        put_bytes(out, text->bytes ? text->bytes : "", text->end);
    free(text->bytes);
}

void put_null(struct replies *out)
{
    put_line(out, out->resp3 ? '_' : '$', out->resp3 ? "" : "-1");
}

void put_array(struct replies *out, size_t count)
{
    put_number(out, '*', (int64_t)count);
}

void put_map(struct replies *out, size_t pairs)
{
    put_number(out, out->resp3 ? '%' : '*', (int64_t)(out->resp3 ? pairs : 2 * pairs));
}

void put_bools(struct replies *out, const bool *values, size_t count)
{
    enum {
        BYTES = 4
    };
    const char *both = out->resp3 ? "#f\r\n#t\r\n" : ":0\r\n:1\r\n";
    char *room = buffer_room(&out->buffer, count * BYTES);
    if (!room)
        return;
    for (size_t i = 0; i < count; i++)
        memcpy(room + i * BYTES, both + values[i] * BYTES, BYTES);
    out->buffer.end += count * BYTES;
}
