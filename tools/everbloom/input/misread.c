/* Recognises files that another option would read better. It only ever leads to a message. */
#include "input/split.h"
#include "lists/names.h"

static bool is_adblock(evb_key text)
{
    return starts_with(text, "[Adblock") ||
           (starts_with(text, "||") && memchr(text.data, '^', text.size));
}

/* As lists of leaked passwords have it: MD5, NTLM, SHA-1 or SHA-256, and a count. */
static bool is_counted_hash(evb_key text)
{
    const char *start = text.data;
    size_t hash = strspn(start, "0123456789abcdefABCDEF");
    return (hash == 32 || hash == 40 || hash == 64) && hash + 1 < text.size && start[hash] == ':' &&
           hash + 1 + strspn(start + hash + 1, "0123456789") == text.size;
}

/* The names of a hosts file's line; 0 for any other line, such as a log's. */
static size_t count_host_names(evb_key text)
{
    const char *at = text.data;
    const char *end = memchr(at, '#', text.size);
    end = end ? end : end_of(text);
    if (!is_address(next_word(&at, end)))
        return 0;
    size_t count = 0;
    char name[EVB_MAX_HOST + 1];
    for (evb_key word; (word = next_word(&at, end)).size; count++)
        if (!read_name(word, false, name))
            return 0;
    return count;
}

/* A rule that is more than its name, in a format that is told by no other sign. */
static bool is_dns_rule(struct list_state *state, evb_key text)
{
    char name[EVB_MAX_HOST + 1];
    if (starts_with(text, "*.") || starts_with(text, "."))
        return read_name(text, false, name) && strchr(name, '.');
    struct rule rule = {.effect = NO_RULE};
    if (!read_dnsmasq(text, &rule) && !read_unbound(state, text, &rule))
        (void)read_zone(state, text, false, &rule);
    return blocks(rule);
}

void watch_whole_line(struct reader *reader, evb_key text)
{
    struct findings *findings = &reader->findings;
    if (!findings->adblock_line && is_adblock(text))
        findings->adblock_line = reader->line;
    if (is_dns_rule(&reader->list, text))
        tally_line(&findings->rule_lines, reader->line);
    if (!findings->hash_line && is_counted_hash(text))
        findings->hash_line = reader->line;
    if (!findings->hosts_lines.count &&
        (starts_with(text, "0.0.0.0") || starts_with(text, "127.0.0.1")) && count_host_names(text))
        tally_line(&findings->hosts_lines, reader->line);
}

void watch_second_word(struct reader *reader, evb_key text, evb_key word)
{
    bool has_comment = memchr(word.data, '#', word.size);
    if (end_of(word) == end_of(text) && !has_comment)
        return;
    char name[EVB_MAX_HOST + 1];
    const char *at = text.data;
    size_t names = count_host_names(text);
    if (names > 1 ||
        (has_comment && (names || read_name(next_word(&at, end_of(text)), true, name))))
        tally_line(&reader->findings.hosts_lines, reader->line);
}

const char *likely_options(const struct format *given, const char *line)
{
    evb_key text = trim(line, line + strlen(line));
    if (starts_with(text, "{"))
        return "--json-key PATH";
    if (starts_with(text, "[{"))
        return "--json-key PATH, after 'jq -c .[]'";
    if (is_adblock(text) || starts_with(text, "!") || count_host_names(text))
        return "--format blocklist";
    char used = given->delimiter;
    if (strchr(line, '\t') && used != '\t' && (used || given->syntax != SYNTAX_TSV))
        return given->syntax == SYNTAX_TSV ? "no --delimiter" : "--format tsv";
    if (strchr(line, ',') && used != ',' && (used || given->syntax != SYNTAX_CSV))
        return given->syntax == SYNTAX_CSV ? "no --delimiter" : "--format csv";
    if (strchr(line, ';') && used != ';')
        return "--delimiter ';'";
    if (strchr(line, '|') && used != '|')
        return "--delimiter '|'";
    return strchr(line, ':') && used != ':' && !strstr(line, "://") ? "--delimiter :" : NULL;
}
