#include "redis/net/slots.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static uint32_t tags[SLOTS]; /* each one more than its tag, so that 0 is "not found yet" */

/* CRC-16/XMODEM, the cluster's hash, of a number's decimal digits. */
static uint16_t crc_of_digits(uint32_t number)
{
    uint8_t digits[10];
    size_t count = 0;
    do
        digits[count++] = (uint8_t)('0' + number % 10);
    while (number /= 10);
    uint16_t crc = 0;
    while (count) {
        unsigned mixed = crc >> 8 ^ digits[--count];
        mixed ^= mixed >> 4;
        crc = (uint16_t)(crc << 8 ^ mixed << 12 ^ mixed << 5 ^ mixed);
    }
    return crc;
}

static void find_tags(void)
{
    for (uint32_t number = 0, found = 0; found < SLOTS; number++) {
        uint32_t *tag = &tags[crc_of_digits(number) % SLOTS];
        if (!*tag) {
            *tag = number + 1;
            found++;
        }
    }
}

struct key key_in_slot(unsigned slot, const char *rest, ...)
{
    pthread_once(&once, find_tags);
    struct key key = {.slot = slot};
    size_t length = (size_t)snprintf(key.text, KEY_BYTES, "everbloom:{%u}:", tags[slot] - 1);
    va_list arguments;
    va_start(arguments, rest);
    (void)vsnprintf(key.text + length, KEY_BYTES - length, rest, arguments);
    va_end(arguments);
    return key;
}
