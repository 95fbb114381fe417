#include "keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "suite.h"

enum {
    KEY_ROOM = 64,
    BATCH = 4096
};

/* snprintf() would take longer than the filter does. */
static void write_digits(char *text, size_t width, uint64_t number)
{
    for (; width; number /= 10)
        text[--width] = (char)('0' + number % 10);
}

static size_t write_key(char *key, enum key_style style, uint64_t number)
{
    static const char url[] = "https://www.example.org/catalogue/item?id=00000000000000&lang=en";
    if (style == URL_KEYS) {
        memcpy(key, url, sizeof url - 1);
        write_digits(key + strcspn(url, "0"), 14, number);
        return sizeof url - 1;
    }
    if (style == BINARY_KEYS) {
        memset(key, 0, 16);
        memcpy(key + 5, &number, sizeof number);
        return 16;
    }
    size_t width = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        width++;
    write_digits(key, width, number);
    return width;
}

evb_key *make_keys(enum key_style style, uint64_t first, size_t count)
{
    evb_key *keys = malloc((count + 1) * (sizeof *keys + KEY_ROOM));
    REQUIRE(keys, "no memory for %zu keys", count);
    char *bytes = (char *)(keys + count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = (evb_key){bytes, write_key(bytes, style, first + i)};
        bytes += keys[i].size;
    }
    return keys;
}

typedef int batch_fn(evb_filter *, const evb_key *, size_t, bool *);

static uint64_t run_batches(batch_fn *call, evb_filter *filter, enum key_style style,
                            uint64_t first, uint64_t count)
{
    uint64_t total = 0;
    bool answers[BATCH];
    for (uint64_t done = 0; done < count; done += BATCH) {
        size_t size = count - done < BATCH ? count - done : BATCH;
        evb_key *keys = make_keys(style, first + done, size);
        OK(call(filter, keys, size, answers));
        total += count_true(answers, size);
        free(keys);
    }
    return total;
}

uint64_t add_styled(evb_filter *filter, enum key_style style, uint64_t first, uint64_t count)
{
    return run_batches(evb_add_many, filter, style, first, count);
}

uint64_t find_styled(evb_filter *filter, enum key_style style, uint64_t first, uint64_t count)
{
    return run_batches(evb_check_many, filter, style, first, count);
}

uint64_t add_range(evb_filter *filter, uint64_t first, uint64_t count)
{
    return add_styled(filter, DECIMAL_KEYS, first, count);
}

uint64_t find_range(evb_filter *filter, uint64_t first, uint64_t count)
{
    return find_styled(filter, DECIMAL_KEYS, first, count);
}

uint64_t remove_range(evb_filter *filter, uint64_t first, size_t count)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, first, count);
    bool *removed = malloc(count);
    OK(evb_remove_many(filter, keys, count, removed));
    size_t found = count_true(removed, count);
    free(removed);
    free(keys);
    return found;
}

void remove_all(evb_filter *filter, uint64_t first, size_t count)
{
    REQUIRE(remove_range(filter, first, count) == count,
            "a key that was added could not be removed");
}

bool add_text(evb_filter *filter, const char *key)
{
    bool is_new = false;
    OK(evb_add(filter, key, strlen(key), &is_new));
    return is_new;
}

bool has_text(evb_filter *filter, const char *key)
{
    bool present = false;
    OK(evb_check(filter, key, strlen(key), &present));
    return present;
}

bool remove_text(evb_filter *filter, const char *key)
{
    bool removed = false;
    OK(evb_remove(filter, key, strlen(key), &removed));
    return removed;
}

unsigned times_of(evb_filter *filter, const char *key)
{
    unsigned times = 0;
    OK(evb_key_count(filter, key, strlen(key), &times));
    return times;
}

bool add_number(evb_filter *filter, uint64_t number)
{
    char key[KEY_ROOM] = "";
    write_key(key, DECIMAL_KEYS, number);
    return add_text(filter, key);
}

bool has_number(evb_filter *filter, uint64_t number)
{
    char key[KEY_ROOM] = "";
    write_key(key, DECIMAL_KEYS, number);
    return has_text(filter, key);
}

void require_error_rate(evb_filter *filter, enum key_style style, double rate, uint64_t probes)
{
    double found = (double)find_styled(filter, style, NEVER_ADDED, probes);
    double expected = rate * (double)probes;
    REQUIRE(found <= expected + 3 * sqrt(expected * (1 - rate)),
            "measured an error rate of %g where %g was asked for", found / (double)probes, rate);
}

bool allow_text(evb_filter *filter, const char *key)
{
    bool changed = false;
    OK(evb_allow_add(filter, &(evb_key){key, strlen(key)}, 1, &changed));
    return changed;
}

bool disallow_text(evb_filter *filter, const char *key)
{
    bool changed = false;
    OK(evb_allow_remove(filter, &(evb_key){key, strlen(key)}, 1, &changed));
    return changed;
}

evb_key text_key(const char *text)
{
    return (evb_key){text, strlen(text)};
}

size_t count_true(const bool *answers, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += answers[i];
    return total;
}

/* Knuth's 64-bit linear congruential generator, of which only the high bits are used. */
uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint64_t)((__uint128_t)*state * bound >> 64);
}
