/*
 * What one line of a block list means. The formats may be mixed, so each line is recognised by
 * itself, with a little memory of those above it.
 *
 * A rule counts only if it blocks a whole domain, or every name under one. When in doubt, skip:
 * that is counted and shown, and a wrongly blocked site is not.
 */
#ifndef RULE_H
#define RULE_H

#include "input/text.h"

enum effect {
    NO_RULE, /* a comment, or a part of the file's frame */
    OTHER_RULE,
    NARROW_EXCEPTION, /* for some requests */
    EXCEPTION,        /* for a whole domain */
    CANCELLATION,     /* of a rule that blocks one */
    BLOCKS_NAMES,     /* a lone word, as in an error page, must not block a top-level domain */
    BLOCKS_ZONES      /* the rule says "and all below", so a top-level domain is meant */
};

struct rule {
    enum effect effect;
    evb_key names;   /* as written, with white space between them */
    bool in_slashes; /* or with these */
    bool completes;  /* the rule above, which was counted as skipped, is a part of this one */
};

static inline bool blocks(struct rule rule)
{
    return rule.effect == BLOCKS_NAMES || rule.effect == BLOCKS_ZONES;
}

enum {
    ZONE_NAME_BYTES = 1024
};

struct zone_name {
    size_t size;
    char text[ZONE_NAME_BYTES]; /* with no last dot */
};

static inline evb_key text_of(const struct zone_name *name)
{
    return (evb_key){name->text, name->size};
}

/* One that is too long becomes "?", so that no name at or below it is valid. */
static inline void set_zone_name(struct zone_name *name, evb_key text)
{
    text = text.size <= sizeof name->text ? text : (evb_key){"?", 1};
    name->size = text.size - (text.size && end_of(text)[-1] == '.');
    memmove(name->text, text.data, name->size);
}

/* Start with all zero. */
struct list_state {
    bool in_adblock;
    struct zone_name redirected; /* by unbound's line above */
    unsigned bracket_lines;      /* that may still belong to an SOA record */
    bool origin_is_new;          /* since the last SOA record */
    bool apex_known;
    struct zone_name origin, apex, owner;
};

/* `line` is trimmed and not empty. The names last as long as it does, and until the next call. */
struct rule read_rule(struct list_state *state, evb_key line, bool indented);

/* Each is false if the line is not in its format. */
bool read_adblock(struct list_state *state, evb_key line, struct rule *rule);
bool read_dnsmasq(evb_key line, struct rule *rule);
bool read_unbound(struct list_state *state, evb_key line, struct rule *rule);
bool read_zone(struct list_state *state, evb_key line, bool indented, struct rule *rule);

/* The rest of a DNS record, after its owner. */
struct record {
    evb_key type, data;
};

struct record read_record(const char *at, const char *end);

/* Whether it is an A or AAAA record with such an address. */
bool is_dead_end_record(struct record record);

#endif
