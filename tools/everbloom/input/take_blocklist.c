/* The names that a block list's line blocks. Each is a record of its own, as a line may hold many.
 */
#include "input/split.h"
#include "lists/names.h"

/* The size of the Unicode space at `at`, or 0. Windows-1252 has a no-break space too. */
static size_t space_size(const char *at, const char *start, const char *end)
{
    static const char *const spaces[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x81\x9f",
                                         "\xe3\x80\x80"};
    evb_key rest = between(at, end);
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++)
        if (starts_with(rest, spaces[i]))
            return strlen(spaces[i]);
    if (rest.size >= 3 && starts_with(rest, "\xe2\x80") && (unsigned char)at[2] <= 0x8a)
        return 3; /* U+2000 to U+200A */
    return *at == '\xa0' && (at == start || !(at[-1] & 0x80));
}

/* Text that was copied from a web page has no-break spaces. The line itself is never printed. */
static evb_key with_plain_spaces(struct line line)
{
    char *start = line.record.iov_base;
    const char *end = end_of(line.text);
    for (char *at = start; at < end; at++)
        if (*at & 0x80)
            memset(at, ' ', space_size(at, start, end));
    return trim(line.text.data, end);
}

static void append_name(struct batch *batch, const char *name)
{
    size_t size = strlen(name);
    char *key = memcpy(batch->cells + batch->cells_used, name, size);
    key[size] = '\n';
    batch->cells_used += size + 1;
    batch_append(batch, (evb_key){key, size}, key, size + 1);
}

static evb_key next_name(const struct rule *rule, const char **at)
{
    const char *end = end_of(rule->names);
    if (!rule->in_slashes)
        return next_word(at, end);
    while (*at < end && **at == '/')
        ++*at;
    const char *start = *at;
    return between(start, *at = find_any(start, end, "/"));
}

/* Returns false if the batch filled first. The line then comes again, but may have moved. */
static bool take_names(struct reader *reader, struct batch *batch, evb_key text, struct rule rule)
{
    const char *at = rule.names.data;
    bool any_level = rule.effect == BLOCKS_ZONES;
    char name[EVB_MAX_HOST + 1];
    for (evb_key word; (word = next_name(&rule, &at)).size;) {
        if (!batch_has_room(batch)) {
            reader->unfinished = rule;
            reader->unfinished.names.size = (size_t)(end_of(rule.names) - (const char *)word.data);
            reader->names_taken = (size_t)((const char *)word.data - (const char *)text.data);
            return false;
        }
        if (!any_level && is_own_name(word))
            continue;
        if (read_name(word, any_level, name))
            append_name(batch, name);
        else
            skip_keyless(reader, text);
    }
    reader->names_taken = 0;
    return true;
}

bool take_blocklist(struct reader *reader, struct batch *batch, struct line line)
{
    if (reader->names_taken) {
        reader->unfinished.names.data = (const char *)line.text.data + reader->names_taken;
        return take_names(reader, batch, line.text, reader->unfinished);
    }
    evb_key text = with_plain_spaces(line);
    if (!text.size)
        return true;
    struct rule rule = read_rule(&reader->list, text, is_white(*(char *)line.record.iov_base));
    reader->findings.keyless.count -= rule.completes;
    if (blocks(rule))
        return take_names(reader, batch, text, rule);
    if (rule.effect == EXCEPTION || rule.effect == NARROW_EXCEPTION)
        tally_line(&reader->findings.exceptions, reader->line);
    if (rule.effect == EXCEPTION || rule.effect == CANCELLATION)
        tally_line(&reader->findings.unblocked, reader->line);
    if (rule.effect != NO_RULE)
        skip_keyless(reader, text);
    return true;
}
