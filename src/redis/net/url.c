#include "redis/net/url.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/error.h"
#include "redis/net/tls.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

/* The limit outlasts a failover at the engine's default node timeout of 15 seconds. */
enum {
    DEFAULT_PORT = 6379,
    DEFAULT_LIMIT_MS = 30000,
    MAX_LIMIT_SECONDS = 86400
};

static int malformed(const char *problem)
{
    return fail(EVB_INVALID, "the store's URL %s", problem);
}

/* Leaves `decoded` NULL for an empty text. */
static int percent_decode(const char *text, const char *end, char **decoded)
{
    if (text == end)
        return 0;
    char *to = *decoded = calloc((size_t)(end - text) + 1, 1);
    if (!to)
        return fail_memory();
    while (text < end) {
        if (*text != '%') {
            *to++ = *text++;
            continue;
        }
        if (end - text >= 3 && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]))
            *to = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (!*to++)
            return malformed("has a % that is not an escape (a % itself is %25)");
        text += 3;
    }
    return 0;
}

static int parse_database(const char *text, int *database)
{
    long long number = strtoll(text, NULL, 10);
    if (!*text || text[strspn(text, DIGITS)] || number > INT_MAX)
        return malformed("has no valid database number");
    *database = (int)number;
    return 0;
}

static int parse_socket(const char *text, struct url *url)
{
    if (*text != '/')
        return malformed("has no absolute path");
    const char *query = text + strcspn(text, "?");
    char *path = NULL;
    int code = percent_decode(text, query, &path);
    size_t length = path ? strlen(path) : 0;
    if (!code && length >= sizeof((struct sockaddr_un){0}.sun_path))
        code = malformed("has a path too long for a socket");
    if (!code && length)
        memcpy(url->address.host, path, length);
    free(path);
    if (code || !*query)
        return code;
    return strncmp(query, "?db=", 4) == 0 && !strchr(query, '&')
               ? parse_database(query + 4, &url->database)
               : malformed("takes no options but db");
}

static int parse_host(const char *text, struct url *url)
{
    struct address *address = &url->address;
    bool bracketed = *text == '[';
    text += bracketed;
    size_t length = strspn(text, bracketed ? NAME_CHARACTERS ":%" : NAME_CHARACTERS);
    if (!length || length >= HOST_BYTES || (bracketed && text[length] != ']'))
        return malformed("has no valid host");
    memcpy(address->host, text, length);
    text += length + bracketed;

    address->port = DEFAULT_PORT;
    if (*text == ':') {
        size_t digits = strspn(++text, DIGITS);
        long port = digits ? strtol(text, NULL, 10) : 0;
        if (port < 1 || port > UINT16_MAX)
            return malformed("has no valid port");
        address->port = (int)port;
        text += digits;
    }
    if (!*text || strcmp(text, "/") == 0)
        return 0;
    if (strchr(text, '?'))
        return malformed("takes no options");
    if (*text == '/' && isdigit((unsigned char)text[1]))
        return parse_database(text + 1, &url->database);
    return malformed("goes on after its host and port");
}

static int read_environment(struct url *url)
{
    const char *password = getenv("EVERBLOOM_REDIS_PASSWORD");
    if (!url->password && password && password[0] && !(url->password = strdup(password)))
        return fail_memory();

    url->limit_ms = DEFAULT_LIMIT_MS;
    const char *limit = getenv("EVERBLOOM_REDIS_TIMEOUT");
    if (!limit || !limit[0])
        return 0;
    char *end = NULL;
    long seconds = strtol(limit, &end, 10);
    if (*end || seconds < 1 || seconds > MAX_LIMIT_SECONDS)
        return fail(EVB_INVALID, "EVERBLOOM_REDIS_TIMEOUT must be whole seconds from 1 to %d",
                    MAX_LIMIT_SECONDS);
    url->limit_ms = (int)seconds * 1000;
    return 0;
}

/* An @ in a path is escaped, or whoever hides passwords would take what is before it for one. */
static void show_socket(FILE *out, const struct url *url)
{
    for (const char *at = url->address.host; *at; at++)
        (void)fprintf(out, strchr("%?@", *at) ? "%%%02X" : "%c", *at);
    if (url->database)
        (void)fprintf(out, "?db=%d", url->database);
}

static void show_host(FILE *out, const struct url *url)
{
    const struct address *address = &url->address;
    (void)fprintf(out, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d", address->host,
                  address->port);
    if (url->database)
        (void)fprintf(out, "/%d", url->database);
}

/* The first `kept` bytes of the text are its scheme and user. */
static int show(const char *text, ptrdiff_t kept, struct url *url)
{
    size_t size = 0;
    FILE *out = open_memstream(&url->shown, &size);
    if (!out)
        return fail_memory();
    (void)fprintf(out, "%.*s%s", (int)kept, text, url->user ? ":@" : "");
    (is_socket_path(&url->address) ? show_socket : show_host)(out, url);
    bool failed = ferror(out);
    return fclose(out) != 0 || failed || !url->shown ? fail_memory() : 0;
}

int url_parse(const char *text, struct url *url)
{
    *url = (struct url){0};
    bool is_socket = strncmp(text, "unix:", 5) == 0;
    const char *rest = strstr(text, "://") + 3;
    /* The last @ ends the password, so one pasted without escapes may hold @, / and colons. */
    const char *at = is_socket && *rest == '/' ? NULL : strrchr(rest, '@');
    const char *colon = at ? memchr(rest, ':', (size_t)(at - rest)) : NULL;
    /* Some clients take a password there, and its part after an @ must not become the host. */
    bool has_option = strstr(rest, "?password=") || strstr(rest, "&password=");
    int code = has_option ? fail(EVB_INVALID, "the URL takes no password among its options")
                          : (is_socket ? parse_socket : parse_host)(at ? at + 1 : rest, url);
    if (!code && colon)
        code = percent_decode(rest, colon, &url->user);
    if (!code && at) /* a lone word is a password, as redis-cli reads it */
        code = percent_decode(colon ? colon + 1 : rest, at, &url->password);
    if (code == EVB_INVALID)
        return fail(code, "%s; write [[user]:password@]%s after %.*s", last_error(),
                    is_socket ? "/path[?db=number]" : "host[:port][/database]", (int)(rest - text),
                    text);
    if (!code)
        code = read_environment(url);
    if (!code && strncmp(text, "rediss:", 7) == 0)
        code = trust_load(&url->trust);
    return code ? code : show(text, (url->user ? colon : rest) - text, url);
}

void url_free(struct url *url)
{
    trust_free(url->trust);
    free(url->user);
    free(url->password);
    free(url->shown);
}
