#include "redis/net/url.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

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
    return fail(EVB_INVALID,
                "the store's URL %s; write [[user]:password@]host[:port] after redis://", problem);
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

static int parse_address(const char *text, struct address *address)
{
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
    if (!*text || strcmp(text, "/") == 0 || strcmp(text, "/0") == 0)
        return 0;
    if (*text == '/' && !text[1 + strspn(text + 1, DIGITS)])
        return fail(EVB_UNSUPPORTED, "the store's URL names a database; only 0 is supported");
    return malformed(strchr(text, '?') ? "takes no options" : "goes on after its host and port");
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

int url_parse(const char *text, struct url *url)
{
    *url = (struct url){0};
    text += strlen("redis://");
    /* The last @ ends the password, so one pasted without escapes may hold @, / and colons. */
    const char *at = strrchr(text, '@');
    const char *colon = at ? memchr(text, ':', (size_t)(at - text)) : NULL;
    int code = parse_address(at ? at + 1 : text, &url->address);
    if (!code && colon)
        code = percent_decode(text, colon, &url->user);
    if (!code && at) /* a lone word is a password, as redis-cli reads it */
        code = percent_decode(colon ? colon + 1 : text, at, &url->password);
    if (!code)
        code = read_environment(url);
    if (code)
        return code;
    bool ipv6 = strchr(url->address.host, ':');
    if (asprintf(&url->shown, "redis://%.*s%s%s%s%s:%d", url->user ? (int)(colon - text) : 0, text,
                 url->user ? ":@" : "", ipv6 ? "[" : "", url->address.host, ipv6 ? "]" : "",
                 url->address.port) >= 0)
        return 0;
    url->shown = NULL;
    return fail_memory();
}

void url_free(struct url *url)
{
    free(url->user);
    free(url->password);
    free(url->shown);
}
