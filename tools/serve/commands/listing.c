#include "commands/listing.h"

#include <stdlib.h>

#include "commands/pattern.h"
#include "filters/handles.h"
#include "settings.h"

static int note_name(void *context, const char *name)
{
    struct listing *listing = context;
    if (listing->pattern && !pattern_matches(listing->pattern, name))
        return 0;
    buffer_add(&listing->names, name, strlen(name) + 1);
    listing->count++;
    return 0;
}

static int note_typed(void *context, const char *name, const evb_info *info, const char *problem)
{
    (void)problem;
    struct listing *listing = context;
    listing->visited = true;
    bool wanted = info && is_word(*listing->type, type_name(takes_removes(info)));
    return wanted ? note_name(listing, name) : 0;
}

bool list_names(struct replies *out, const evb_key *pattern, struct listing *listing)
{
    if (pattern && pattern->size > MAX_PATTERN_BYTES) {
        put_error(out, "ERR a pattern has at most %d bytes", MAX_PATTERN_BYTES);
        return false;
    }
    listing->pattern = pattern ? pattern_compile(*pattern) : NULL;
    int code = pattern && !listing->pattern ? EVB_NO_MEMORY
               : listing->type              ? evb_list(settings.store, note_typed, listing)
                                            : evb_list_names(settings.store, note_name, listing);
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
    if (list_names(&session->out, &words.at[1], &listing))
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
    } else if (list_names(out, pattern, &listing)) {
        put_array(out, 2);
        put_text(out, "0");
        put_names(out, &listing);
    }
}

void run_dbsize(struct session *session, struct words_in words)
{
    (void)words;
    struct listing listing = {0};
    if (!list_names(&session->out, NULL, &listing))
        return;
    put_integer(&session->out, (int64_t)listing.count);
    free(listing.names.bytes);
}
