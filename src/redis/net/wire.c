#include "redis/net/wire.h"

#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_ROOM = 32
};

void wire_free(struct wire *wire)
{
    free(wire->bytes);
    *wire = (struct wire){0};
}

static bool make_room(struct wire *wire, size_t size)
{
    if (!wire->failed && size > wire->capacity - wire->size) {
        size_t capacity = 2 * wire->capacity + size;
        char *bytes = realloc(wire->bytes, capacity);
        if (bytes)
            *wire = (struct wire){bytes, wire->size, capacity, false};
        else
            wire->failed = true;
    }
    return !wire->failed;
}

void wire_raw(struct wire *wire, const void *bytes, size_t size)
{
    if (size && make_room(wire, size)) {
        memcpy(wire->bytes + wire->size, bytes, size);
        wire->size += size;
    }
}

/* Writes the number and a line end so that they finish at `end`, and returns their start. */
static char *line_before(char *end, uint64_t number)
{
    *--end = '\n';
    *--end = '\r';
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

static void put_length(struct wire *wire, char type, size_t length)
{
    char text[NUMBER_ROOM];
    char *start = line_before(text + sizeof text, length);
    *--start = type;
    wire_raw(wire, start, (size_t)(text + sizeof text - start));
}

void wire_command(struct wire *wire, size_t words)
{
    put_length(wire, '*', words);
}

void wire_joined(struct wire *wire, const void *head, size_t head_size, const void *tail,
                 size_t tail_size)
{
    put_length(wire, '$', head_size + tail_size);
    wire_raw(wire, head, head_size);
    wire_raw(wire, tail, tail_size);
    wire_literal(wire, "\r\n");
}

void wire_bytes(struct wire *wire, const void *bytes, size_t size)
{
    wire_joined(wire, bytes, size, NULL, 0);
}

void wire_text(struct wire *wire, const char *text)
{
    wire_bytes(wire, text, strlen(text));
}

void wire_number(struct wire *wire, uint64_t number)
{
    char text[NUMBER_ROOM];
    char *end = text + sizeof text;
    char *start = line_before(end, number);
    start = line_before(start, (uint64_t)(end - start) - 2);
    *--start = '$';
    wire_raw(wire, start, (size_t)(end - start));
}

void wire_list(struct wire *wire, const char *const *words, size_t count)
{
    wire_command(wire, count);
    for (size_t i = 0; i < count; i++)
        wire_text(wire, words[i]);
}
