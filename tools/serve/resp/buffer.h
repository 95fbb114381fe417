/* Bytes that are added at the end and used from the start. */
#ifndef BUFFER_H
#define BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct buffer {
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
    bool failed; /* memory ran out, and something is missing */
};

char *buffer_grow(struct buffer *buffer, size_t size);

/* Where `size` more bytes can go, or NULL. Move `end` to keep them. */
static inline char *buffer_room(struct buffer *buffer, size_t size)
{
    return buffer->capacity - buffer->end > size ? buffer->bytes + buffer->end
                                                 : buffer_grow(buffer, size);
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *room = buffer_room(buffer, size);
    if (room) {
        memcpy(room, bytes, size);
        buffer->end += size;
    }
}

__attribute__((format(printf, 2, 3))) void buffer_print(struct buffer *buffer, const char *format,
                                                        ...);

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Drops bytes from the start. A large buffer that is then empty gives its memory back. */
void buffer_use(struct buffer *buffer, size_t size);

static inline void buffer_empty(struct buffer *buffer)
{
    buffer_use(buffer, buffer_size(buffer));
}

#endif
