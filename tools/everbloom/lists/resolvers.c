/* The settings of dnsmasq and unbound. They also forward and move names, which is not blocking. */
#include "lists/names.h"
#include "lists/rule.h"

static evb_key trimmed(evb_key text)
{
    return trim(text.data, end_of(text));
}

static bool skip_keyword(evb_key *text, const char *keyword)
{
    if (!skip_start(text, keyword))
        return false;
    *text = trimmed(*text);
    return true;
}

/* A word, or the text between quotes. */
static evb_key next_value(const char **at, const char *end)
{
    evb_key word = next_word(at, end);
    const char *start = word.data;
    if (!word.size || !is_one_of(*start, "\"'"))
        return word;
    const char *close = find_any(start + 1, end, (char[]){*start, '\0'});
    *at = close < end ? close + 1 : end;
    return trim(start + 1, close);
}

/* address=/NAME/.../[ADDRESS], or local= or server= with no server to ask. */
bool read_dnsmasq(evb_key line, struct rule *rule)
{
    bool answers = skip_keyword(&line, "address");
    if (!(answers || skip_keyword(&line, "local") || skip_keyword(&line, "server")) ||
        !skip_keyword(&line, "="))
        return false;
    const char *at = line.data;
    evb_key value = next_value(&at, end_of(line)); /* # starts a comment only after a space */
    evb_key rest = trim(at, end_of(line));
    rule->effect = OTHER_RULE;
    if (!skip_start(&value, "/") || (rest.size && !starts_with(rest, "#")))
        return true;
    const char *slash = memrchr(value.data, '/', value.size);
    if (!slash || slash == value.data)
        return true;
    evb_key target = between(slash + 1, end_of(value));
    if (!target.size || (answers && (is_text(target, "#") || is_dead_end(target))))
        *rule = (struct rule){BLOCKS_ZONES, between(value.data, slash), .in_slashes = true};
    else if (is_text(target, "#"))
        rule->effect = EXCEPTION;
    return true;
}

static struct rule read_local_zone(struct list_state *state, const char *at, const char *end)
{
    evb_key name = next_value(&at, end), type = next_value(&at, end);
    if (!name.size || memchr(name.data, ' ', name.size) || memchr(name.data, '\t', name.size))
        return (struct rule){.effect = OTHER_RULE};
    if (is_any_of(type, (const char *[]){"always_deny", "always_nodata", "always_null",
                                         "always_nxdomain", "always_refuse", "deny", "inform_deny",
                                         "refuse", "static", NULL}))
        return (struct rule){.effect = BLOCKS_ZONES, .names = name};
    if (is_any_of(type, (const char *[]){"redirect", "inform_redirect", NULL}))
        set_zone_name(&state->redirected, name); /* its data will say where to */
    bool allows = is_any_of(
        type, (const char *[]){"always_transparent", "transparent", "typetransparent", NULL});
    return (struct rule){.effect = allows ? EXCEPTION : OTHER_RULE};
}

static struct rule read_local_data(evb_key redirected, evb_key text)
{
    const char *at = text.data;
    evb_key name = next_word(&at, end_of(text));
    if (!is_dead_end_record(read_record(at, end_of(text))))
        return (struct rule){.effect = OTHER_RULE};
    name.size -= end_of(name)[-1] == '.';
    bool completes = name.size && same_name(name, redirected);
    return (struct rule){completes ? BLOCKS_ZONES : BLOCKS_NAMES, name, .completes = completes};
}

bool read_unbound(struct list_state *state, evb_key line, struct rule *rule)
{
    evb_key redirected = text_of(&state->redirected);
    state->redirected.size = 0;
    bool opens = skip_keyword(&line, "server:");
    const char *end = end_of(line);
    if (skip_keyword(&line, "local-zone:")) {
        *rule = read_local_zone(state, line.data, end);
    } else if (skip_keyword(&line, "local-data:")) {
        const char *at = line.data;
        *rule = read_local_data(redirected, next_value(&at, end));
    } else {
        return opens && !line.size;
    }
    return true;
}
