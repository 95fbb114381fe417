/* The command line: what may be typed, and how it is parsed. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "input/request.h"

struct option_spec {
    const char *name;
    const char *value; /* its placeholder; NULL for a flag */
    const char *help;
    const char *expected; /* what to say about a bad value */
    char letter;
};

extern const struct option_spec option_specs[OPTION_IDS];

/* `operands` and `keys` must each have room for `argc` entries. */
enum status parse_arguments(int argc, char **argv, struct request *request);

/* Refuses options that the command does not take, or that contradict each other. */
enum status check_options(const struct request *request, const char *command, uint64_t allowed);

#endif
