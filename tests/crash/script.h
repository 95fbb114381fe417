/*
 * Work on a store, written as text: "create a, add a, rename a b". A site is a directory that holds
 * the store and its mirror. Step number N adds key group N, so the keys tell where bits came from.
 */
#ifndef CRASH_SCRIPT_H
#define CRASH_SCRIPT_H

#include "support/support.h"

enum {
    GROUPS = 32,
    GROUP_KEYS = 8,
    LONG_ALLOW_LIST = 50000, /* a longer one has a file of its own */
    MAX_STEPS = GROUPS - 2   /* the last two groups come by import and by merge */
};

/* The deadline that "lapse" sets, in milliseconds since 1970. "expire" sets one that never comes.
 */
enum {
    LONG_AGO_MS = 2
};

enum place {
    STORE,
    COPY,
    PLACES
};

/* What a script's filters are. */
enum variety {
    FIXED,
    GROWING,
    COUNTING,
    EXPIRING,
    FAST,
    GROWN, /* created fixed and small, for the script to grow */
    AUTOMATIC,
    STATIC, /* the script must build them */
    DYNAMIC,
    DYNAMIC_TTL,
    VARIETIES,
    BASIC_KINDS = VARIETIES /* each of the first four */
};

const char *variety_name(enum variety variety);

enum effect {
    ADDS = 1,       /* cut short, it may leave some of its keys */
    MAKES_SAFE = 2, /* once it returns, the filter's keys are on disk */
    EMPTIES = 4,
    MOVES = 8,
    HARMS = 16,  /* it is done to the store, and not by the library */
    SETTLES = 32 /* it is the last writer to close */
};

struct step { /* NOLINT(*.Padding): the first three are given by position */
    const char *verb;
    enum effect effects;
    int (*run)(evb_store *store, const struct step *step);
    char name[2];
    char other[2];
    unsigned group; /* its own if it adds keys, else the last that was added */
    unsigned number;
    enum variety variety;
};

struct script {
    const char *text;
    int length;
    struct step steps[MAX_STEPS];
};

/* Also makes the files that its steps read, and stops the clock. */
struct script prepare_script(const char *text, enum variety variety);
int perform(const char *site, const struct step *step);

evb_store *open_place(const char *site, enum place place);
const evb_key *group_keys(unsigned group);

/* Each is a script whose last step is a change to cut short. */
enum {
    CHANGE_COUNT = 78
};

extern const struct change {
    const char *text;
    enum variety variety;
} changes[CHANGE_COUNT];

bool is_for(const struct change *change, enum variety variety);

/* The same, but a short sweep takes one of the basic kinds for each change, and for each turn. */
bool is_swept(const struct change *change, enum variety variety, int turn);

#endif
