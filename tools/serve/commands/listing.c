#include "commands/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/pattern.h"
#include "filters/held.h"
#include "filters/pages.h"
#include "settings.h"

enum {
    USUAL_COUNT = 10
};

static void add_name(struct listing *listing, const char *name)
{
    buffer_add(&listing->names, name, strlen(name) + 1);
    listing->count++;
}

static int note_name(void *context, const char *name)
{
    struct listing *listing = context;
    if (!listing->pattern || pattern_matches(listing->pattern, name))
        add_name(listing, name);
    return 0;
}

struct pattern *read_pattern(struct replies *out, evb_key word)
{
    struct pattern *pattern = NULL;
    if (word.size > MAX_PATTERN_BYTES)
        put_error(out, "ERR a pattern has at most %d bytes", MAX_PATTERN_BYTES);
    else if (!(pattern = pattern_compile(word)))
        put_failure(out, EVB_NO_MEMORY);
    return pattern;
}

/* False once it has put an error, and then the names are freed. */
static bool end_listing(struct replies *out, struct listing *listing, int code)
{
    code = listing->names.failed ? EVB_NO_MEMORY : code;
    free(listing->pattern);
    if (code == STOPPED)
        put_error(out, "ERR the server is stopping");
    else if (code)
        put_failure(out, code);
    if (code)
        free(listing->names.bytes);
    return !code;
}

bool list_names(struct replies *out, const evb_key *pattern, struct listing *listing)
{
    if (pattern && !(listing->pattern = read_pattern(out, *pattern)))
        return false;
    return end_listing(out, listing, evb_list_names(settings.store, note_name, listing));
}

static void put_names(struct replies *out, struct listing *listing)
{
    put_array(out, listing->count);
    for (size_t at = 0; at < listing->names.end; at += strlen(listing->names.bytes + at) + 1)
        put_text(out, listing->names.bytes + at);
    free(listing->names.bytes);
}

void run_keys(struct session *session, struct words_in words)
{
    struct listing listing = {0};
    if (list_names(&session->out, &words.at[1], &listing))
        put_names(&session->out, &listing);
}

struct scan {
    uint64_t cursor;
    int64_t count;
    const evb_key *pattern; /* these two are optional */
    const evb_key *type;
};

/* False once it has put an error. */
static bool read_scan(struct replies *out, struct words_in words, struct scan *scan)
{
    int64_t cursor = 0;
    if (!read_integer(words.at[1], &cursor) || cursor < 0) {
        put_error(out, "ERR invalid cursor");
        return false;
    }
    *scan = (struct scan){(uint64_t)cursor, .count = USUAL_COUNT};
    bool understood = words.count % 2 == 0;
    for (size_t i = 2; understood && i < words.count; i += 2) {
        if (is_word(words.at[i], "match")) {
            scan->pattern = &words.at[i + 1];
        } else if (is_word(words.at[i], "type")) {
            scan->type = &words.at[i + 1];
        } else if (!is_word(words.at[i], "count")) {
            understood = false;
        } else if (!read_integer(words.at[i + 1], &scan->count)) {
            refuse_integer(out);
            return false;
        }
        understood &= scan->count > 0;
    }
    if (!understood)
        refuse_syntax(out);
    return understood;
}

/* A filter that cannot be read has a name, but no type. */
static int note_if_there(struct listing *listing, const char *name, const evb_key *type)
{
    if (listing->pattern && !pattern_matches(listing->pattern, name))
        return 0;
    evb_info *info = NULL;
    int code = sessions_must_stop() ? STOPPED : filter_peek(name, &info);
    bool wanted =
        type ? info && is_word(*type, type_name(takes_removes(info))) : code != EVB_NOT_FOUND;
    evb_info_free(info);
    if (wanted)
        add_name(listing, name);
    bool unreadable = code == EVB_DAMAGED || code == EVB_NEWER_FORMAT || code == EVB_READ_ONLY;
    return code == STOPPED || (type && code != EVB_NOT_FOUND && !unreadable) ? code : 0;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* Sorted, for programs that have few filters and expect release 1.1's order. */
static int note_page(struct listing *listing, const struct buffer *page, const evb_key *type,
                     bool is_fresh)
{
    struct buffer list = {0};
    for (size_t at = 0; at < page->end; at += strlen(page->bytes + at) + 1)
        buffer_add(&list, (const void *)&(const char *){page->bytes + at}, sizeof(const char *));
    const char **names = (const char **)list.bytes;
    size_t count = list.end / sizeof *names;
    int code = list.failed ? EVB_NO_MEMORY : 0;
    if (count)
        qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; !code && i < count; i++)
        code = is_fresh && !type ? note_name(listing, names[i])
                                 : note_if_there(listing, names[i], type);
    free(list.bytes);
    return code;
}

void run_scan(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct listing listing = {0};
    struct scan scan;
    if (!read_scan(out, words, &scan) ||
        (scan.pattern && !(listing.pattern = read_pattern(out, *scan.pattern))))
        return;
    struct buffer page = {0};
    bool is_first = !scan.cursor;
    int code = page_of_names(&scan.cursor, (uint64_t)scan.count, &page);
    if (!code)
        code = note_page(&listing, &page, scan.type, is_first || !pages_are_outdated());
    free(page.bytes);
    if (end_listing(out, &listing, code)) {
        char cursor[24];
        (void)snprintf(cursor, sizeof cursor, "%" PRIu64, scan.cursor);
        put_array(out, 2);
        put_text(out, cursor);
        put_names(out, &listing);
    }
}

void run_dbsize(struct session *session, struct words_in words)
{
    (void)words;
    evb_totals totals = EVB_TOTALS_INIT;
    int code = evb_store_totals(settings.store, &totals);
    code ? put_failure(&session->out, code) : put_integer(&session->out, (int64_t)totals.filters);
}
