#include "resp/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LEAST_BYTES = 256,
    KEPT_BYTES = 256 << 10
};

char *buffer_grow(struct buffer *buffer, size_t size)
{
    size_t held = buffer_size(buffer);
    if (buffer->start && buffer->start >= held) { /* so no byte is moved more often than used */
        memmove(buffer->bytes, buffer->bytes + buffer->start, held);
        buffer->start = 0;
        buffer->end = held;
    }
    if (buffer->capacity - buffer->end <= size) {
        size_t capacity = buffer->end + size + buffer->end / 2 + LEAST_BYTES;
        char *bytes = realloc(buffer->bytes, capacity);
        if (!bytes) {
            buffer->failed = true;
            return NULL;
        }
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->end;
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = buffer_room(buffer, size + 1);
    if (!room)
        return;
    va_start(arguments, format);
    (void)vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
    buffer->end += size;
}

void buffer_use(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    if (buffer->start < buffer->end)
        return;
    buffer->start = buffer->end = 0;
    if (buffer->capacity > KEPT_BYTES) {
        free(buffer->bytes);
        *buffer = (struct buffer){.failed = buffer->failed};
    }
}
