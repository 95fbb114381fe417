/* The patterns of KEYS and SCAN, by Redis's rules. They match bytes, and any text is one. */
#ifndef PATTERN_H
#define PATTERN_H

#include <everbloom.h>

enum {
    MAX_PATTERN_BYTES = 1024
};

struct pattern;

/* Of up to MAX_PATTERN_BYTES. Free it with free(). NULL if memory is short. */
struct pattern *pattern_compile(evb_key text);

bool pattern_matches(const struct pattern *pattern, const char *name);

#endif
