/* Writing commands in RESP. hiredis's formatter allocates for each argument, and an add has 70. */
#ifndef EVB_REDIS_WIRE_H
#define EVB_REDIS_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start from zeros. After a failed allocation it takes nothing more, so check `failed` once. */
struct wire {
    char *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

void wire_free(struct wire *wire);

/* Bytes that are RESP already. */
void wire_raw(struct wire *wire, const void *bytes, size_t size);
#define wire_literal(wire, text) wire_raw(wire, text, sizeof(text) - 1)

/* Starts a command of so many words, its name counted. The calls below add one word each. */
void wire_command(struct wire *wire, size_t words);
void wire_bytes(struct wire *wire, const void *bytes, size_t size);
void wire_joined(struct wire *wire, const void *head, size_t head_size, const void *tail,
                 size_t tail_size);
void wire_text(struct wire *wire, const char *text);
void wire_number(struct wire *wire, uint64_t number);

/* A whole command of plain strings. */
void wire_list(struct wire *wire, const char *const *words, size_t count);
#define wire_words(wire, ...)                                                                      \
    wire_list(wire, (const char *[]){__VA_ARGS__},                                                 \
              sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

#endif
