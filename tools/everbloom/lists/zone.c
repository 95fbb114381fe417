/*
 * Response policy zones (RPZ). A rule's owner is the blocked name followed by the zone's own name,
 * its apex. Mostly it is written relative to that, but a server's dump has it in full, or moves
 * $ORIGIN about.
 */
#include <ctype.h>

#include "lists/names.h"
#include "lists/rule.h"

enum {
    SOA_FIELDS = 7
};

static bool is_named(evb_key word, const char *name)
{
    return same_name(word, (evb_key){name, strlen(name)});
}

static bool is_ttl_or_class(evb_key word)
{
    return is_named(word, "IN") || (word.size && isdigit(*(const unsigned char *)word.data) &&
                                    !memchr(word.data, '.', word.size));
}

struct record read_record(const char *at, const char *end)
{
    evb_key type = next_word(&at, end);
    for (int i = 0; i < 2 && is_ttl_or_class(type); i++)
        type = next_word(&at, end);
    return (struct record){type, trim(at, end)};
}

bool is_dead_end_record(struct record record)
{
    return (is_named(record.type, "A") || is_named(record.type, "AAAA")) &&
           is_dead_end(record.data);
}

static bool is_absolute(evb_key name)
{
    return name.size && end_of(name)[-1] == '.';
}

/* `into` may be the origin. */
static void resolve(const struct list_state *state, evb_key name, struct zone_name *into)
{
    evb_key origin = text_of(&state->origin);
    if (is_text(name, "@")) {
        set_zone_name(into, origin);
    } else if (is_absolute(name) || !origin.size) {
        set_zone_name(into, name);
    } else if (name.size + 1 + origin.size <= sizeof into->text) {
        memmove(into->text + name.size + 1, origin.data, origin.size);
        *(char *)mempcpy(into->text, name.data, name.size) = '.';
        into->size = name.size + 1 + origin.size;
    } else {
        set_zone_name(into, (evb_key){NULL, SIZE_MAX});
    }
}

/* Empty if the owner is outside the zone, or the rule is set off by an address or a name server. */
static evb_key blocked_name(const struct list_state *state)
{
    evb_key name = text_of(&state->owner), apex = text_of(&state->apex), none = {name.data, 0};
    if (apex.size) {
        if (name.size <= apex.size)
            return none;
        name.size -= apex.size + 1;
        if (*end_of(name) != '.' || !same_name((evb_key){end_of(name) + 1, apex.size}, apex))
            return none;
    }
    const char *dot = memrchr(name.data, '.', name.size);
    const char *triggers[] = {".rpz-client-ip", ".rpz-ip", ".rpz-nsdname", ".rpz-nsip", NULL};
    return dot && is_any_of(between(dot, end_of(name)), triggers) ? none : name;
}

static void start_zone(struct list_state *state, evb_key owner)
{
    state->apex = state->owner;
    state->apex_known = true;
    if (is_absolute(owner) && !state->origin_is_new)
        state->origin = state->apex;
    state->origin_is_new = false;
}

static bool read_directive(struct list_state *state, evb_key first, const char *at, const char *end)
{
    if (!is_named(first, "$ORIGIN"))
        return is_named(first, "$TTL");
    /* One word, as a rule's names after its first must lie in the line. */
    resolve(state, next_word(&at, end), &state->origin);
    state->origin_is_new = true;
    if (!state->apex_known)
        state->apex = state->origin;
    state->apex_known = true;
    return true;
}

static enum effect effect_of(struct record record)
{
    if (is_named(record.type, "SOA") || is_named(record.type, "NS"))
        return NO_RULE;
    if (!is_named(record.type, "CNAME"))
        return is_dead_end_record(record) ? BLOCKS_NAMES : OTHER_RULE;
    if (is_any_of(record.data, (const char *[]){".", "*.", "rpz-drop.", NULL}))
        return BLOCKS_NAMES;
    return is_named(record.data, "rpz-passthru.") ? EXCEPTION : OTHER_RULE;
}

bool read_zone(struct list_state *state, evb_key line, bool indented, struct rule *rule)
{
    const char *at = line.data, *semicolon = memchr(at, ';', line.size);
    const char *end = semicolon ? semicolon : end_of(line);
    bool closes = memchr(at, ')', (size_t)(end - at));
    if (state->bracket_lines) {
        state->bracket_lines = closes ? 0 : state->bracket_lines - 1;
        return true;
    }
    evb_key owner = next_word(&at, end);
    if (read_directive(state, owner, at, end))
        return true;
    struct record record = read_record(at, end), bare = read_record(line.data, end);
    const char *types[] = {"A", "AAAA", "CNAME", "NS", "SOA", "TXT", NULL};
    bool has_owner = is_any_of(record.type, types) && !(indented && is_ttl_or_class(owner));
    if (!has_owner && !is_any_of((record = bare).type, types))
        return false;
    if (has_owner)
        resolve(state, owner, &state->owner);
    else if (!indented && !is_named(record.type, "NS"))
        return false;
    if (is_named(record.type, "SOA")) {
        start_zone(state, has_owner ? owner : (evb_key){0});
        if (!closes && memchr(record.data.data, '(', record.data.size))
            state->bracket_lines = SOA_FIELDS + 1;
    }
    *rule = (struct rule){.effect = effect_of(record), .names = blocked_name(state)};
    if (rule->effect == BLOCKS_NAMES && !rule->names.size)
        rule->effect = OTHER_RULE;
    return true;
}
