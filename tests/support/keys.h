/* Numbered keys: different numbers give different keys, the same in every process. */
#ifndef TEST_KEYS_H
#define TEST_KEYS_H

#include "everbloom.h"

enum key_style {
    DECIMAL_KEYS, /* "0", "1", ... */
    URL_KEYS,     /* 64 bytes that differ in a few digits */
    BINARY_KEYS,  /* 16 bytes, mostly NUL */
    KEY_STYLES
};

/* No test adds keys from this number on, so those found are false positives. */
#define NEVER_ADDED UINT64_C(1000000000000)

/* Keys `first` to `first + count - 1`, in one block for free(). */
evb_key *make_keys(enum key_style style, uint64_t first, size_t count);

/* Through the batch calls, which must succeed. They return how many were new, or present. */
uint64_t add_styled(evb_filter *filter, enum key_style style, uint64_t first, uint64_t count);
uint64_t find_styled(evb_filter *filter, enum key_style style, uint64_t first, uint64_t count);
uint64_t add_range(evb_filter *filter, uint64_t first, uint64_t count);  /* DECIMAL_KEYS */
uint64_t find_range(evb_filter *filter, uint64_t first, uint64_t count); /* DECIMAL_KEYS */
uint64_t remove_range(evb_filter *filter, uint64_t first, size_t count); /* DECIMAL_KEYS */
/* The same, for keys that must all be there. */
void remove_all(evb_filter *filter, uint64_t first, size_t count);

/* Through the single calls, which must succeed. Numbers are DECIMAL_KEYS. */
bool add_text(evb_filter *filter, const char *key);
bool has_text(evb_filter *filter, const char *key);
bool remove_text(evb_filter *filter, const char *key);
unsigned times_of(evb_filter *filter, const char *key);
bool add_number(evb_filter *filter, uint64_t number);
bool has_number(evb_filter *filter, uint64_t number);

/* Fails if more than `rate` of so many never-added keys are found, beyond what chance allows. */
void require_error_rate(evb_filter *filter, enum key_style style, double rate, uint64_t probes);

/* One key on or off the allow-list; true if that changed the list. */
bool allow_text(evb_filter *filter, const char *key);
bool disallow_text(evb_filter *filter, const char *key);

evb_key text_key(const char *text);
size_t count_true(const bool *answers, size_t count);

/* Seeded by the first value of `state`, so that a failure can be repeated. */
uint64_t random_below(uint64_t *state, uint64_t bound);

#endif
