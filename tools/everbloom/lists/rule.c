/* Which format a line is in, and the two simplest: hosts files and plain names. */
#include "lists/rule.h"

#include "lists/names.h"

/* A few lists have several names on a line, but a sentence that mentions one is no entry. */
static bool are_all_names(evb_key text)
{
    char name[EVB_MAX_HOST + 1];
    const char *at = text.data;
    for (evb_key word; (word = next_word(&at, end_of(text))).size;)
        if (!read_name(word, false, name) || starts_with(word, "."))
            return false;
    return true;
}

struct rule read_rule(struct list_state *state, evb_key line, bool indented)
{
    evb_key entry = before_comment(line);
    const char *rest = entry.data;
    evb_key first = next_word(&rest, end_of(entry));
    bool alone = rest == end_of(entry);
    if (!alone && !state->bracket_lines && (is_address(first) || is_text(first, "0")))
        return (struct rule){.effect = BLOCKS_NAMES, .names = between(rest, end_of(entry))};

    struct rule rule = {.effect = NO_RULE};
    if (read_dnsmasq(line, &rule) || read_unbound(state, entry, &rule) ||
        read_adblock(state, line, &rule) || !first.size || read_zone(state, entry, indented, &rule))
        return rule;
    bool are_names = alone ? !is_address(first) : are_all_names(entry);
    return (struct rule){.effect = are_names ? BLOCKS_NAMES : OTHER_RULE, .names = entry};
}
