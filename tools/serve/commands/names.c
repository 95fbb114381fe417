/* Redis's commands on keys, which here are the names of filters. */
#include <fnmatch.h>
#include <stdlib.h>

#include "commands/command.h"
#include "filters/lifetime.h"
#include "settings.h"

/* A pattern may be read whole for each byte of each name. */
enum {
    MAX_PATTERN_BYTES = 1024
};

static const char *type_name(bool cuckoo)
{
    return cuckoo ? "MBbloomCF" : "MBbloom--";
}

int probe_filter(const char *name)
{
    struct handle *handle = NULL;
    int code = handle_acquire(name, &handle);
    handle_release(handle);
    return code == EVB_DAMAGED || code == EVB_NEWER_FORMAT ? 0 : code;
}

static void count_found(struct replies *out, struct words_in words, int (*act)(const char *name))
{
    int64_t found = 0;
    for (size_t i = 1; i < words.count; i++) {
        struct name name = name_of(words.at[i]);
        int code = act(name.text);
        if (code && code != EVB_NOT_FOUND) {
            put_failure(out, code);
            return;
        }
        found += !code;
    }
    put_integer(out, found);
}

void run_del(struct session *session, struct words_in words)
{
    count_found(&session->out, words, drop_filter);
}

void run_exists(struct session *session, struct words_in words)
{
    count_found(&session->out, words, probe_filter);
}

void run_type(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    int code = handle_acquire(name.text, &handle);
    if (code && code != EVB_NOT_FOUND)
        put_failure(&session->out, code);
    else
        put_status(&session->out, code ? "none" : type_name(handle->counting || handle->dynamic));
    handle_release(handle);
}

void run_rename(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name old_name = name_of(words.at[1]);
    struct name new_name = name_of(words.at[2]);
    bool replaces = is_word(words.at[0], "rename");
    if (!new_name.text[0]) {
        refuse_name(out);
        return;
    }
    int code = old_name.text[0]
                   ? rename_filter(old_name.text, new_name.text, replaces ? EVB_REPLACE : 0)
                   : EVB_NOT_FOUND;
    if (code == EVB_NOT_FOUND)
        put_error(out, "ERR no such key");
    else if (!replaces && (!code || code == EVB_EXISTS))
        put_integer(out, !code);
    else
        put_ok_or_failure(out, code);
}

struct listing {
    char *pattern;       /* optional */
    const evb_key *type; /* optional */
    struct buffer names; /* each with its NUL */
    size_t count;
    bool visited;
};

static int note_name(void *context, const char *name, const evb_info *info, const char *problem)
{
    (void)problem;
    struct listing *listing = context;
    listing->visited = true;
    if ((listing->pattern && fnmatch(listing->pattern, name, 0) != 0) ||
        (listing->type && !(info && is_word(*listing->type, type_name(takes_removes(info))))))
        return 0;
    buffer_add(&listing->names, name, strlen(name) + 1);
    listing->count++;
    return 0;
}

/* False once it has put an error. Otherwise free the names. An unreadable filter is listed too. */
static bool list(struct replies *out, const evb_key *pattern, struct listing *listing)
{
    if (pattern && (pattern->size > MAX_PATTERN_BYTES || memchr(pattern->data, 0, pattern->size))) {
        put_error(out, "ERR a pattern has at most %d bytes, and no NUL", MAX_PATTERN_BYTES);
        return false;
    }
    listing->pattern = pattern ? strndup(pattern->data, pattern->size) : NULL;
    int code =
        pattern && !listing->pattern ? EVB_NO_MEMORY : evb_list(settings.store, note_name, listing);
    code = listing->names.failed ? EVB_NO_MEMORY : listing->visited ? 0 : code;
    free(listing->pattern);
    if (code) {
        put_failure(out, code);
        free(listing->names.bytes);
    }
    return !code;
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
    if (list(&session->out, &words.at[1], &listing))
        put_names(&session->out, &listing);
}

/* All in one step, as COUNT is only a hint. */
void run_scan(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct listing listing = {0};
    const evb_key *pattern = NULL;
    int64_t number = 0;
    if (!read_integer(words.at[1], &number) || number < 0) {
        put_error(out, "ERR invalid cursor");
        return;
    }
    bool understood = words.count % 2 == 0;
    for (size_t i = 2; understood && i < words.count; i += 2) {
        if (is_word(words.at[i], "match"))
            pattern = &words.at[i + 1];
        else if (is_word(words.at[i], "type"))
            listing.type = &words.at[i + 1];
        else
            understood = is_word(words.at[i], "count") && read_integer(words.at[i + 1], &number) &&
                         number > 0;
    }
    if (!understood) {
        refuse_syntax(out);
    } else if (list(out, pattern, &listing)) {
        put_array(out, 2);
        put_text(out, "0");
        put_names(out, &listing);
    }
}

void run_dbsize(struct session *session, struct words_in words)
{
    (void)words;
    struct listing listing = {0};
    if (!list(&session->out, NULL, &listing))
        return;
    put_integer(&session->out, (int64_t)listing.count);
    free(listing.names.bytes);
}

void run_flush(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct listing listing = {0};
    if (!settings.allows_flush) {
        put_error(out, "ERR it would drop every filter of the store, so it needs --allow-flush");
    } else if (words.count > 1 && !is_word(words.at[1], "sync") && !is_word(words.at[1], "async")) {
        refuse_syntax(out);
    } else if (list(out, NULL, &listing)) {
        int code = 0;
        const char *names = listing.names.bytes;
        for (size_t at = 0; !code && at < listing.names.end; at += strlen(names + at) + 1)
            if ((code = drop_filter(names + at)) == EVB_NOT_FOUND)
                code = 0;
        put_ok_or_failure(out, code);
        free(listing.names.bytes);
    }
}

void run_save(struct session *session, struct words_in words)
{
    (void)words;
    if (handles_sync_all())
        put_error(&session->out, "ERR a filter could not be synced; the server's log says why");
    else
        put_status(&session->out, "OK");
}
