/* RFC 3492: how DNS spells a label that is not ASCII. */
#ifndef EVB_PUNYCODE_H
#define EVB_PUNYCODE_H

#include <stddef.h>
#include <stdint.h>

/* Writes no NUL and no "xn--". Returns the size, or 0 if it is more than `room`. */
size_t punycode(const int32_t *points, size_t count, char *into, size_t room);

#endif
