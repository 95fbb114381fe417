/* What clients send to set up a connection and to learn about the server. */
#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/command.h"
#include "common/clock.h"
#include "filters/handles.h"
#include "settings.h"

/* Clients choose their commands by it. This is the first with all the options that we take. */
#define REDIS_VERSION "7.0.0"

/* By their digests, so that the time tells nothing of the password or its length. */
static bool is_password(evb_key word)
{
    unsigned char given[SHA256_DIGEST_LENGTH];
    unsigned char right[SHA256_DIGEST_LENGTH];
    return SHA256(word.data, word.size, given) &&
           SHA256((const unsigned char *)settings.password, strlen(settings.password), right) &&
           CRYPTO_memcmp(given, right, sizeof right) == 0;
}

/* This and the next three are false once they have put an error. */
static bool authenticate(struct session *session, const evb_key *user, evb_key password)
{
    if ((user && !is_word(*user, "default")) || (settings.password && !is_password(password))) {
        put_error(&session->out, "WRONGPASS invalid username-password pair or user is disabled.");
        return false;
    }
    session->authenticated = true;
    return true;
}

static bool set_label(struct replies *out, char **label, const char *what, evb_key word)
{
    struct name name = name_of(word);
    bool valid = strlen(name.text) == word.size;
    for (const char *at = name.text; *at; at++)
        valid &= *at > ' ' && *at <= '~';
    if (word.size > EVB_MAX_NAME) {
        put_error(out, "ERR %s cannot be longer than %d bytes.", what, EVB_MAX_NAME);
    } else if (!valid) {
        put_error(out, "ERR %s cannot contain spaces, newlines or special characters.", what);
    } else {
        free(*label);
        *label = word.size ? strdup(name.text) : NULL;
    }
    return valid;
}

static bool set_name(struct session *session, evb_key word)
{
    return set_label(&session->out, &session->name, "Client names", word);
}

static bool set_info(struct session *session, evb_key option, evb_key word)
{
    if (is_word(option, "lib-name"))
        return set_label(&session->out, &session->library, "lib-name", word);
    if (is_word(option, "lib-ver"))
        return set_label(&session->out, &session->library_version, "lib-ver", word);
    put_error(&session->out, "ERR Unrecognized option '%.*s'", SHOWN(option));
    return false;
}

void run_auth(struct session *session, struct words_in words)
{
    if (words.count == 2 && !settings.password)
        put_error(&session->out, "ERR AUTH <password> called without any password configured for "
                                 "the default user. Are you sure your configuration is correct?");
    else if (authenticate(session, words.count == 3 ? &words.at[1] : NULL,
                          words.at[words.count - 1]))
        put_status(&session->out, "OK");
}

static void put_texts(struct replies *out, const char *label, const char *value)
{
    put_text(out, label);
    put_text(out, value);
}

static void put_greeting(struct session *session)
{
    struct replies *out = &session->out;
    put_map(out, 7);
    put_texts(out, "server", "everbloom");
    put_texts(out, "version", REDIS_VERSION);
    put_text(out, "proto");
    put_integer(out, out->resp3 ? 3 : 2);
    put_text(out, "id");
    put_integer(out, (int64_t)session->id);
    put_texts(out, "mode", "standalone");
    put_texts(out, "role", "master");
    put_text(out, "modules");
    put_array(out, 0);
}

void run_hello(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    int64_t version = out->resp3 ? 3 : 2;
    const evb_key *name = NULL;
    if (words.count > 1 && !read_integer(words.at[1], &version)) {
        put_error(out, "ERR Protocol version is not an integer or out of range");
        return;
    }
    if (version != 2 && version != 3) {
        put_error(out, "NOPROTO unsupported protocol version");
        return;
    }
    for (size_t i = 2; i < words.count; i++) {
        if (is_word(words.at[i], "setname") && i + 1 < words.count) {
            name = &words.at[++i];
        } else if (is_word(words.at[i], "auth") && i + 2 < words.count) {
            if (!authenticate(session, &words.at[i + 1], words.at[i + 2]))
                return;
            i += 2;
        } else {
            put_error(out, "ERR Syntax error in HELLO option '%.*s'", SHOWN(words.at[i]));
            return;
        }
    }
    if (!session->authenticated) {
        put_error(out, "NOAUTH HELLO needs AUTH first, or its own AUTH option");
    } else if (!name || set_name(session, *name)) {
        out->resp3 = version == 3;
        put_greeting(session);
    }
}

void run_echo(struct session *session, struct words_in words)
{
    put_bytes(&session->out, words.at[1].data, words.at[1].size);
}

void run_ping(struct session *session, struct words_in words)
{
    words.count == 2 ? run_echo(session, words) : put_status(&session->out, "PONG");
}

void run_select(struct session *session, struct words_in words)
{
    int64_t database = 0;
    if (!read_integer(words.at[1], &database))
        refuse_integer(&session->out);
    else if (database)
        put_error(&session->out, "ERR DB index is out of range");
    else
        put_status(&session->out, "OK");
}

void run_quit(struct session *session, struct words_in words)
{
    (void)words;
    put_status(&session->out, "OK");
    session->ended = true;
}

void run_client(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    if (words.count == 2 && is_word(words.at[1], "id")) {
        put_integer(out, (int64_t)session->id);
    } else if (words.count == 2 && is_word(words.at[1], "getname")) {
        session->name ? put_text(out, session->name) : put_null(out);
    } else if (words.count == 2 && is_word(words.at[1], "info")) {
        char text[3 * EVB_MAX_NAME + 96];
        (void)snprintf(text, sizeof text,
                       "id=%" PRIu64 " name=%s db=0 resp=%d lib-name=%s lib-ver=%s\n", session->id,
                       session->name ? session->name : "", out->resp3 ? 3 : 2,
                       session->library ? session->library : "",
                       session->library_version ? session->library_version : "");
        put_text(out, text);
    } else if (words.count == 3 && is_word(words.at[1], "setname")) {
        if (set_name(session, words.at[2]))
            put_status(out, "OK");
    } else if (words.count == 4 && is_word(words.at[1], "setinfo")) {
        if (set_info(session, words.at[2], words.at[3]))
            put_status(out, "OK");
    } else {
        refuse_subcommand(out, words);
    }
}

static bool wants_section(struct words_in words, const char *title)
{
    bool wanted = words.count == 1;
    for (size_t i = 1; i < words.count; i++)
        wanted |= is_word(words.at[i], title) || is_word(words.at[i], "all") ||
                  is_word(words.at[i], "default") || is_word(words.at[i], "everything");
    return wanted;
}

void run_info(struct session *session, struct words_in words)
{
    char text[1024] = "";
    FILE *info = fmemopen(text, sizeof text, "w");
    if (!info) {
        put_failure(&session->out, EVB_NO_MEMORY);
        return;
    }
    if (wants_section(words, "server"))
        (void)fprintf(info,
                      "# Server\r\nredis_version:" REDIS_VERSION "\r\neverbloom_version:%s\r\n"
                      "redis_mode:standalone\r\narch_bits:%zu\r\nprocess_id:%d\r\ntcp_port:%d\r\n"
                      "uptime_in_seconds:%" PRIu64 "\r\n\r\n",
                      evb_version(), sizeof(void *) * 8, getpid(),
                      settings.options.port == NO_PORT ? 0 : settings.options.port,
                      (now_ms() - settings.started_ms) / 1000);
    if (wants_section(words, "clients"))
        (void)fprintf(
            info, "# Clients\r\nconnected_clients:%" PRIu64 "\r\nmaxclients:%" PRIu64 "\r\n\r\n",
            sessions_open(), settings.options.max_clients);
    if (wants_section(words, "persistence"))
        (void)fputs("# Persistence\r\nloading:0\r\n\r\n", info);
    if (wants_section(words, "stats"))
        (void)fprintf(info,
                      "# Stats\r\ntotal_connections_received:%" PRIu64
                      "\r\ntotal_commands_processed:%" PRIu64 "\r\nopen_filters:%zu\r\n\r\n",
                      sessions_ever(), commands_ever(), handles_open());
    if (wants_section(words, "replication"))
        (void)fputs("# Replication\r\nrole:master\r\nconnected_slaves:0\r\n\r\n", info);
    if (wants_section(words, "cluster"))
        (void)fputs("# Cluster\r\ncluster_enabled:0\r\n", info);
    (void)fclose(info);
    put_text(&session->out, text);
}
