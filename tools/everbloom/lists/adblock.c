/* The rules of Adblock Plus, uBlock Origin and AdGuard. Most are about parts of pages or URLs. */
#include "lists/names.h"
#include "lists/rule.h"

/* Any other option narrows a rule to some requests, or turns it into something else. */
static bool covers_every_request(const char *at, const char *end, bool *cancels)
{
    while (at < end) {
        evb_key option = between(at + 1, find_any(at + 1, end, ","));
        if (is_text(option, "badfilter"))
            *cancels = true;
        else if (!is_text(option, "important") && !is_text(option, "all"))
            return false;
        at = end_of(option);
    }
    return true;
}

/* ||NAME^$OPTIONS. Without the ^ it is a prefix, which covers the domain that it spells. */
static struct rule read_anchored(evb_key text)
{
    if (!skip_start(&text, "||"))
        return (struct rule){.effect = OTHER_RULE};
    const char *options = find_any(text.data, end_of(text), "$");
    evb_key name = between(text.data, find_any(text.data, options, "^/* \t"));
    evb_key anchor = between(end_of(name), options);
    struct rule rule = {.effect = OTHER_RULE, .names = name};
    bool cancels = false;
    if (!name.size || starts_with(name, ".") ||
        !covers_every_request(options, end_of(text), &cancels))
        return rule;
    if (is_text(anchor, "^") || is_text(anchor, "^|"))
        rule.effect = cancels ? CANCELLATION : BLOCKS_ZONES;
    else if (!anchor.size && end_of(name)[-1] != '.' && !is_address(name))
        rule.effect = cancels ? CANCELLATION : BLOCKS_NAMES;
    return rule;
}

/* SITES##SELECTOR, also with #@#, #?#, #$# and the like. It names sites to tidy, not to block. */
static bool is_page_rule(evb_key line, bool may_have_space)
{
    const char *start = line.data, *end = end_of(line), *sites_end = end_of(before_comment(line));
    const char *hash = may_have_space ? trim(sites_end, end).data : sites_end, *at = hash + 1;
    if (hash == end || *hash != '#')
        return false;
    while (at < end && is_one_of(*at, "@?$%"))
        at++;
    if (at == end || *at != '#')
        return false;
    if (hash > start && hash == sites_end)
        return true;
    at += 1 + (end - at > 1 && at[1] == '#'); /* by itself, it may be a comment: ### Title */
    return at < end && !is_one_of(*at, "# \t") && end[-1] != '#';
}

/* Among Adblock rules, _track.js and .728x90. are looked for anywhere in a URL. */
static bool is_piece_of_url(evb_key text)
{
    const char *dot = memrchr(text.data, '.', text.size);
    if (!dot)
        return false;
    evb_key ending = between(dot + 1, end_of(text));
    return is_any_of(ending, (const char *[]){"asp", "aspx", "cgi", "css", "gif", "htm", "html",
                                              "jpg", "js", "json", "php", "png", "swf", NULL}) ||
           (starts_with(text, ".") && (dot == text.data || !ending.size));
}

bool read_adblock(struct list_state *state, evb_key line, struct rule *rule)
{
    evb_key text = before_comment(line);
    bool anchored = starts_with(text, "||");
    /* Here # starts no comment, but is a part of the URL, as in *.svg#$image. */
    bool has_fragment = text.size && text.size < line.size && *end_of(text) == '#';
    if (starts_with(line, "!") ||
        (starts_with(line, "[") && line.size > 8 && strncasecmp(line.data, "[Adblock", 8) == 0))
        rule->effect = NO_RULE;
    else if (skip_start(&text, "@@"))
        rule->effect = blocks(read_anchored(text)) && !has_fragment ? EXCEPTION : NARROW_EXCEPTION;
    else if (anchored && !has_fragment)
        *rule = read_anchored(text);
    else if (anchored || is_page_rule(line, state->in_adblock) ||
             (state->in_adblock && (has_fragment || is_piece_of_url(text))))
        rule->effect = OTHER_RULE;
    else
        return false;
    state->in_adblock |= !starts_with(line, "#");
    return true;
}
