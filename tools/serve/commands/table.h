/* Every command that the server has. */
#ifndef TABLE_H
#define TABLE_H

#include "commands/command.h"

enum {
    GATHERS = 1,       /* joins the batch, or finishes it itself */
    FOR_STRANGERS = 2, /* needs no password */
    NEVER_QUEUED = 4,
    LOADS = 8, /* carries a filter, so one that is too large does not end the session */
    WRITES = 16,
    KEYED = 32,         /* its second word is a name */
    ALL_KEYS = 64,      /* so are all after it */
    KEYSPACE = 128,     /* it uses every name of the store */
    CHANGES_KEYS = 256, /* it adds or removes some in that filter */
    KEYED_THIRD = 512   /* a name follows its subcommand */
};

enum {
    MAX_COMMANDS = 80
};

struct command {
    const char *name;
    size_t name_size;
    unsigned least_words;
    unsigned most_words; /* 0 for any number */
    unsigned flags;
    command_fn *run;
};

/* It ends with one that has no name. */
extern const struct command command_table[];

/* The same, for the commands that are in it and use it. main() sets it. */
extern const struct command *commands;

/* NULL if there is none. */
const struct command *find_command(evb_key word);

static inline bool takes_count(const struct command *command, size_t words)
{
    return words >= command->least_words && (!command->most_words || words <= command->most_words);
}

#endif
