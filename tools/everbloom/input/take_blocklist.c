/*
 * The lists that DNS blockers read: hosts files, plain names and Adblock rules, in any mixture.
 * Each name is a record of its own, as a line may hold many.
 */
#include <strings.h>

#include "input/host_name.h"
#include "input/split.h"

/* What every hosts file says of the machine itself. */
static bool is_own_name(evb_key word)
{
    static const char *const names[] = {
        "localhost",  "localhost.localdomain",   "local",      "broadcasthost",
        "localhost4", "localhost4.localdomain4", "localhost6", "localhost6.localdomain6",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (word.size == strlen(names[i]) && strncasecmp(word.data, names[i], word.size) == 0)
            return true;
    return is_address(word) || (starts_with(word, "ip6-") && !memchr(word.data, '.', word.size));
}

static bool read_name(struct reader *reader, evb_key word, struct host_name *name)
{
    bool valid = read_host_name(word, name);
    if (name->problem)
        refuse(reader, "cannot convert an international name: %s", name->problem);
    return valid;
}

/* A lone word, as in an error page, would block a whole top-level domain. */
static bool read_dotted_name(struct reader *reader, evb_key word, struct host_name *name)
{
    return read_name(reader, word, name) && strchr(name->text, '.');
}

static void append_name(struct batch *batch, const struct host_name *name)
{
    char *key = memcpy(batch->cells + batch->cells_used, name->text, name->size);
    key[name->size] = '\n';
    batch->cells_used += name->size + 1;
    batch_append(batch, (evb_key){key, name->size}, key, name->size + 1);
}

/* Any other option narrows a rule to some requests, or turns it into something else. */
static bool blocks_every_request(const char *at, const char *end)
{
    while (at < end) {
        evb_key option = between(at + 1, find_any(at + 1, end, ","));
        if (!is_text(option, "important") && !is_text(option, "all"))
            return false;
        at = end_of(option);
    }
    return true;
}

/* ||NAME^$OPTIONS. Without the ^ it is a prefix, which at least covers the domain that it spells.
 */
static bool read_rule(struct reader *reader, evb_key rule, struct host_name *name)
{
    const char *start = (const char *)rule.data + 2;
    const char *options = find_any(start, end_of(rule), "$");
    evb_key word = between(start, find_any(start, options, "^"));
    evb_key anchor = between(end_of(word), options);
    if (!word.size || !blocks_every_request(options, end_of(rule)))
        return false;
    if (!anchor.size)
        return end_of(word)[-1] != '.' && read_dotted_name(reader, word, name);
    return (is_text(anchor, "^") || is_text(anchor, "^|")) && read_name(reader, word, name);
}

/* ##, #@#, #?#, #$# and the like, which hide a part of a page. */
static bool is_page_rule(const char *hash, const char *end)
{
    const char *at = hash + 1;
    while (at < end && is_one_of(*at, "@?$%"))
        at++;
    return end - at > 1 && at[0] == '#' && !(at == hash + 1 && is_one_of(at[1], "# \t"));
}

/* A few lists have several names on a line, but a sentence that mentions one is no entry. */
static bool are_all_names(struct reader *reader, const char *at, const char *end)
{
    struct host_name name;
    for (evb_key word; (word = next_word(&at, end)).size;)
        if (!read_dotted_name(reader, word, &name))
            return false;
    return true;
}

/* Returns false if the batch filled first. */
static bool take_names(struct reader *reader, struct batch *batch, evb_key text, const char *at,
                       const char *end)
{
    struct host_name name;
    for (evb_key word; (word = next_word(&at, end)).size;) {
        if (!batch_has_room(batch)) {
            reader->names_taken = (size_t)((const char *)word.data - (const char *)text.data);
            return false;
        }
        if (is_own_name(word))
            continue;
        if (read_dotted_name(reader, word, &name))
            append_name(batch, &name);
        else
            skip_keyless(reader, text);
    }
    reader->names_taken = 0;
    return true;
}

/* A name that a comment mentions must not be blocked. ! and ; count only at a word's start. */
static const char *find_comment(evb_key text)
{
    const char *start = text.data;
    const char *at = start;
    while (at < end_of(text) && *at != '#' &&
           !((*at == '!' || *at == ';') && at > start && is_white(at[-1])))
        at++;
    return at;
}

static bool take_entry(struct reader *reader, struct batch *batch, evb_key text)
{
    const char *start = text.data;
    const char *end = find_comment(text);
    if (reader->names_taken)
        return take_names(reader, batch, text, start + reader->names_taken, end);
    const char *rest = start;
    evb_key first = next_word(&rest, end);
    bool alone = !trim(rest, end).size;
    struct host_name name;
    if (starts_with(first, "@@")) {
        tally_line(&reader->findings.exceptions, reader->line);
    } else if (rest == end && end < end_of(text) && is_page_rule(end, end_of(text))) {
        /* It names the site to tidy, which is not one to block. */
    } else if (!first.size) {
        return true;
    } else if (starts_with(first, "||")) {
        if (alone && read_rule(reader, first, &name)) {
            append_name(batch, &name);
            return true;
        }
    } else if (!alone && (is_address(first) || is_text(first, "0"))) {
        return take_names(reader, batch, text, rest, end);
    } else if (alone ? !is_address(first) : are_all_names(reader, start, end)) {
        return take_names(reader, batch, text, start, end);
    }
    skip_keyless(reader, text);
    return true;
}

bool take_blocklist(struct reader *reader, struct batch *batch, struct line line)
{
    const char *start = line.text.data;
    if (is_one_of(*start, "!;") || (*start == '[' && strncasecmp(start, "[Adblock", 8) == 0))
        return true;
    return take_entry(reader, batch, line.text) && !reader->findings.error[0];
}
