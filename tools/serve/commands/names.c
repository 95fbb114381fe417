/* Redis's commands on keys, which here are the names of filters. */
#include <stdlib.h>

#include "commands/listing.h"
#include "filters/lifetime.h"
#include "filters/transfers.h"
#include "settings.h"

/* Past this, one listing of the store is cheaper than asking it for each name. */
enum {
    MANY_NAMES = 1000
};

int probe_filter(const char *name)
{
    struct handle *handle = NULL;
    int code = filter_acquire(name, &handle);
    filter_release(handle);
    return code == EVB_DAMAGED || code == EVB_NEWER_FORMAT ? 0 : code;
}

static int drop_unless_stopping(const char *name)
{
    return sessions_must_stop() ? STOPPED : drop_filter(name);
}

static void put_cut_short(struct replies *out, int code)
{
    if (code == STOPPED)
        put_error(out, "ERR the server is stopping, and only some of the filters were dropped");
    else
        put_failure(out, code);
}

struct listed {
    const char *name;
    bool dropped;
};

static int compare_listed(const void *name, const void *listed)
{
    return strcmp(name, ((const struct listed *)listed)->name);
}

/* Only a drop of a filter that is there goes to the store, and only once. */
static int act_on_listed(const char *name, bool drops, struct listed *all, size_t count)
{
    struct listed *listed = bsearch(name, all, count, sizeof *all, compare_listed);
    if (drops && !listed)
        transfer_cancel_load(name);
    if (!listed || listed->dropped)
        return EVB_NOT_FOUND;
    listed->dropped = drops;
    return drops ? drop_unless_stopping(name) : 0;
}

/* `all` is optional. */
static void count_among(struct replies *out, struct words_in words, bool drops, struct listed *all,
                        size_t count)
{
    int64_t found = 0;
    for (size_t i = 1; i < words.count; i++) {
        struct name name = name_of(words.at[i]);
        int code = all     ? act_on_listed(name.text, drops, all, count)
                   : drops ? drop_unless_stopping(name.text)
                           : probe_filter(name.text);
        if (code && code != EVB_NOT_FOUND) {
            put_cut_short(out, code);
            return;
        }
        found += !code;
    }
    put_integer(out, found);
}

static void count_found(struct replies *out, struct words_in words, bool drops)
{
    struct listing listing = {0};
    if (words.count <= MANY_NAMES) {
        count_among(out, words, drops, NULL, 0);
    } else if (list_names(out, NULL, &listing)) {
        struct listed *all = calloc(listing.count + 1, sizeof *all);
        for (size_t i = 0, at = 0; all && i < listing.count; at += strlen(all[i++].name) + 1)
            all[i].name = listing.names.bytes + at;
        all ? count_among(out, words, drops, all, listing.count) : put_failure(out, EVB_NO_MEMORY);
        free(all);
        free(listing.names.bytes);
    }
}

void run_del(struct session *session, struct words_in words)
{
    count_found(&session->out, words, true);
}

void run_exists(struct session *session, struct words_in words)
{
    count_found(&session->out, words, false);
}

void run_type(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    evb_info *info = NULL;
    int code = filter_peek(name.text, &info);
    if (code && code != EVB_NOT_FOUND)
        put_failure(&session->out, code);
    else
        put_status(&session->out, code ? "none" : type_name(takes_removes(info)));
    evb_info_free(info);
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

void run_flush(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct listing listing = {0};
    if (!settings.allows_flush) {
        put_error(out, "ERR this would drop every filter of the store, so the server must be "
                       "started with --allow-flush");
    } else if (words.count > 1 && !is_word(words.at[1], "sync") && !is_word(words.at[1], "async")) {
        refuse_syntax(out);
    } else if (list_names(out, NULL, &listing)) {
        int code = 0;
        const char *names = listing.names.bytes;
        for (size_t at = 0; !code && at < listing.names.end; at += strlen(names + at) + 1)
            if ((code = drop_unless_stopping(names + at)) == EVB_NOT_FOUND)
                code = 0;
        code ? put_cut_short(out, code) : put_status(out, "OK");
        free(listing.names.bytes);
    }
}
