/* What clients send to set up a connection. */
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "commands/command.h"
#include "settings.h"

/* By their digests, so that the time tells nothing of the password or its length. */
static bool is_password(evb_key word)
{
    unsigned char given[SHA256_DIGEST_LENGTH];
    unsigned char right[SHA256_DIGEST_LENGTH];
    return SHA256(word.data, word.size, given) &&
           SHA256((const unsigned char *)settings.password, strlen(settings.password), right) &&
           CRYPTO_memcmp(given, right, sizeof right) == 0;
}

/* False once it has put an error. */
static bool authenticate(struct session *session, const evb_key *user, evb_key password)
{
    if ((user && !is_word(*user, "default")) || (settings.password && !is_password(password))) {
        put_error(&session->out, "WRONGPASS invalid username-password pair or user is disabled.");
        return false;
    }
    session->authenticated = true;
    return true;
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
    put_texts(out, "role", settings.read_only ? "replica" : "master");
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
    } else if (!name || set_client_name(session, *name)) {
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
