/* What monitoring and backup tools send besides INFO and CLIENT LIST. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/listing.h"
#include "commands/pattern.h"
#include "filters/lifetime.h"
#include "filters/syncs.h"
#include "settings.h"

static void put_usage(struct replies *out, evb_key name)
{
    evb_info *info = NULL;
    int code = filter_peek(name_of(name).text, &info);
    if (code == EVB_NOT_FOUND)
        put_null(out);
    else
        code ? put_failure(out, code) : put_integer(out, (int64_t)info->bytes);
    evb_info_free(info);
}

/* The size is exact, however few SAMPLES are asked for. */
void run_memory(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    if (words.count < 3 || !is_word(words.at[1], "usage")) {
        refuse_subcommand(out, words);
        return;
    }
    for (size_t i = 3; i < words.count; i += 2) {
        int64_t samples = 0;
        bool named = is_word(words.at[i], "samples") && i + 1 < words.count;
        bool whole = named && read_integer(words.at[i + 1], &samples);
        if (!whole || samples < 0) {
            named && !whole ? refuse_integer(out) : refuse_syntax(out);
            return;
        }
    }
    put_usage(out, words.at[2]);
}

/* A mirror does not know its source, so a replica has no master's address, link or offset. */
void run_role(struct session *session, struct words_in words)
{
    (void)words;
    struct replies *out = &session->out;
    put_array(out, settings.read_only ? 5 : 3);
    if (settings.read_only) {
        put_text(out, "slave");
        put_text(out, "");
        put_integer(out, 0);
        put_text(out, "unknown");
        put_integer(out, -1);
    } else {
        put_text(out, "master");
        put_integer(out, 0);
        put_array(out, 0);
    }
}

/* Later releases of redis-cli send it before --bigkeys, and go on after this error. */
void run_readonly(struct session *session, struct words_in words)
{
    (void)words;
    put_error(&session->out, "ERR This instance has cluster support disabled");
}

void run_save(struct session *session, struct words_in words)
{
    (void)words;
    if (sync_changes())
        put_error(&session->out, "ERR a filter could not be synced; the server's log says why");
    else
        put_status(&session->out, "OK");
}

/* It follows any sync that is under way, which is all that SCHEDULE asks for. */
void run_bgsave(struct session *session, struct words_in words)
{
    if (words.count > 2 || (words.count == 2 && !is_word(words.at[1], "schedule"))) {
        refuse_syntax(&session->out);
        return;
    }
    upkeep_sync_soon();
    put_status(&session->out, "Background saving started");
}

void run_lastsave(struct session *session, struct words_in words)
{
    (void)words;
    put_integer(&session->out, (int64_t)(sync_state().last_ms / 1000));
}

/* These two answer as Redis does when it keeps no such record. CONFIG GET says that it is off. */
void run_slowlog(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    int64_t count = 0;
    if (words.count == 2 && is_word(words.at[1], "len"))
        put_integer(out, 0);
    else if (words.count > 3 || !is_word(words.at[1], "get"))
        refuse_subcommand(out, words);
    else if (words.count == 3 && (!read_integer(words.at[2], &count) || count < -1))
        put_error(out, "ERR count should be greater than or equal to -1");
    else
        put_array(out, 0);
}

void run_latency(struct session *session, struct words_in words)
{
    if (words.count == 2 && is_word(words.at[1], "latest"))
        put_array(&session->out, 0);
    else if (is_word(words.at[1], "histogram"))
        put_map(&session->out, 0);
    else
        refuse_subcommand(&session->out, words);
}

struct setting {
    const char *name;
    const char *text; /* NULL for a number */
    uint64_t number;
    bool wanted;
};

/* False once it has put an error. Settings match in either case. */
static bool mark_wanted(struct replies *out, evb_key word, struct setting *all)
{
    char lower[MAX_PATTERN_BYTES];
    for (size_t i = 0; i < word.size && i < sizeof lower; i++)
        lower[i] = (char)tolower(((const unsigned char *)word.data)[i]);
    struct pattern *pattern = read_pattern(out, (evb_key){lower, word.size});
    for (struct setting *each = all; pattern && each->name; each++)
        each->wanted |= pattern_matches(pattern, each->name);
    bool valid = pattern != NULL;
    free(pattern);
    return valid;
}

static void put_wanted(struct replies *out, const struct setting *all)
{
    size_t count = 0;
    for (const struct setting *each = all; each->name; each++)
        count += each->wanted;
    put_map(out, count);
    for (const struct setting *each = all; each->name; each++) {
        char number[24];
        (void)snprintf(number, sizeof number, "%" PRIu64, each->number);
        if (each->wanted) {
            put_text(out, each->name);
            put_text(out, each->text ? each->text : number);
        }
    }
}

void run_config(struct session *session, struct words_in words)
{
    if (words.count < 3 || !is_word(words.at[1], "get")) {
        refuse_subcommand(&session->out, words);
        return;
    }
    char save[32]; /* after so many seconds, if there was one change */
    (void)snprintf(save, sizeof save, "%" PRIu64 " 1", (settings.options.sync_ms + 999) / 1000);
    struct setting all[] = {
        {"appendonly", .text = "no"},
        {"databases", .number = 1},
        {"latency-monitor-threshold", .number = 0},
        {"latency-tracking", .text = "no"},
        {"maxclients", .number = settings.options.max_clients},
        {"maxmemory", .number = settings.options.max_size},
        {"maxmemory-policy", .text = "noeviction"},
        {"port", .number = settings_port()},
        {"save", .text = save},
        {"slowlog-log-slower-than", .text = "-1"},
        {"timeout", .number = 0},
        {0},
    };
    for (size_t i = 2; i < words.count; i++)
        if (!mark_wanted(&session->out, words.at[i], all))
            return;
    put_wanted(&session->out, all);
}
