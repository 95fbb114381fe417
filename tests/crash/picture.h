/* What a user would find at a site, and what may be found there after a step was cut short. */
#ifndef CRASH_PICTURE_H
#define CRASH_PICTURE_H

#include "scene.h"
#include "script.h"

enum {
    FILTERS = 3 /* named a, b and c */
};

/* Sets of key groups are bit masks. */
struct portrait {
    int code; /* of opening it */
    uint64_t seed;
    uint64_t allowed;
    uint64_t deadline_ms;
    char mark;
    size_t files;
    bool grown;
    bool unclean;
    uint32_t whole;   /* every key is found */
    uint32_t touched; /* some key is */
    /* Known from the script, not from the store: */
    uint32_t safe; /* no power cut may take them */
    bool written;  /* since the last writer closed, so a power cut must leave it unclean */
};

struct picture {
    struct portrait of[PLACES][FILTERS];
};

/* Read-only. A picture has the filters that are due too, to tell them from those that are gone. */
int open_even_if_due(evb_store *store, const char *name, evb_filter **filter);

struct picture take_picture(const char *site);
/* What the handle answers, before it is asked anything that would make it reload. */
struct portrait portray(evb_filter *filter, char *name);

/* A step, and how it went when nothing was in its way. */
struct passage {
    const struct step *step;
    struct picture before;
    struct picture after;
};

enum leniency {
    UNFINISHED = 1, /* the step did not succeed, so the site may be as before */
    POWER_CUT = 2,  /* a filter that says it is unclean needs only its safe keys */
    REBUILT = 4     /* the store's marks, allow-lists and deadlines are gone */
};

/* The site must be wholly as after the step, or wholly as before it. */
struct picture require_old_or_new(const char *site, const struct passage *passage,
                                  unsigned leniency);

/* Verify finds nothing; repair drops only what is due, and leaves only the filters' own files. */
void require_sound(const char *site, const struct picture *found);

#endif
