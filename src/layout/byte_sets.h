/* Sets that have a byte for each key, worked on eight bytes at a time. */
#ifndef EVB_BYTE_SETS_H
#define EVB_BYTE_SETS_H

#include <stdint.h>
#include <string.h>

#define EACH_BYTE UINT64_C(0x0101010101010101)

static inline uint64_t eight_bytes(const unsigned char *bytes)
{
    uint64_t eight;
    memcpy(&eight, bytes, sizeof eight);
    return eight;
}

/* The lowest bit of each byte. */
static inline uint64_t bytes_as_bits(uint64_t bytes)
{
    return (bytes & EACH_BYTE) * UINT64_C(0x0102040810204080) >> 56;
}

static inline uint64_t bits_as_bytes(uint8_t bits)
{
    return ((bits * EACH_BYTE & 0x8040201008040201) + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE;
}

#endif
