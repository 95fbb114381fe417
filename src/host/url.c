#include "host/url.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SLASHES "/\\" /* browsers take a backslash for a slash */
#define AUTHORITY_ENDS SLASHES "?#"

/* A set of characters below 128, which the compiler works out from a constant string. */
static inline __attribute__((always_inline)) bool is_in(char character, const char *set)
{
    bool found = false;
    _Pragma("GCC unroll 8") for (size_t i = 0; i < strlen(set); i++) found |= character == set[i];
    return found;
}

static inline __attribute__((always_inline)) const char *first_of(const char *at, const char *end,
                                                                  const char *set)
{
    while (at < end && !is_in(*at, set))
        at++;
    return at;
}

static evb_key span(const char *at, const char *end)
{
    return (evb_key){at, (size_t)(end - at)};
}

static bool holds(const char *at, const char *end, char character)
{
    return memchr(at, character, (size_t)(end - at));
}

bool is_ip_address(evb_key text)
{
    const char *at = text.data, *end = at + text.size;
    size_t dots = 0, colons = 0;
    bool letters = false;
    for (; at < end && !(*at == '%' && colons >= 2); at++) { /* an IPv6 zone may follow */
        dots += *at == '.';
        colons += *at == ':';
        letters |= *at > '9';
        if (*at != '.' && *at != ':' && !isxdigit((unsigned char)*at))
            return false;
    }
    return colons >= 2 || (dots == 3 && !letters);
}

/* After these, a browser needs no slashes. */
static bool is_web_scheme(const char *at, const char *end)
{
    static const char *const schemes[] = {"http", "https", "ws", "wss", "ftp"};
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if ((size_t)(end - at) == strlen(schemes[i]) &&
            strncasecmp(at, schemes[i], (size_t)(end - at)) == 0)
            return true;
    return false;
}

static bool is_port(const char *at, const char *end)
{
    const char *digit = at;
    while (digit < end && isdigit((unsigned char)*digit))
        digit++;
    return digit == end && end - at > 0 && end - at <= 5;
}

/* What follows the scheme's colon, or NULL if there is no scheme. HOST:/PATH has none. */
static const char *after_scheme(const char *at, const char *slash, const char *end)
{
    const char *colon = first_of(at, slash, ":");
    if (colon < slash && is_web_scheme(at, colon) && !is_port(colon + 1, slash))
        return colon + 1;
    const char *last = slash;
    while (last > at && is_in(last[-1], "\t\n\r"))
        last--;
    if (last == at || last[-1] != ':' || slash == end)
        return NULL;
    return (end - slash > 1 && memcmp(slash, "//", 2) == 0) || !holds(at, slash, '.') ? slash
                                                                                      : NULL;
}

static evb_key host_of(const char *at, const char *end)
{
    const char *user_end = memrchr(at, '@', (size_t)(end - at));
    at = user_end ? user_end + 1 : at;
    while (at < end && is_in(*at, "\"'<([\t\n\r")) /* logs quote, and URLs bracket IPv6 */
        at++;
    while (at < end && is_in(end[-1], "\"'>),;."))
        end--;
    end = first_of(at, end, "]");
    return span(at, is_ip_address(span(at, end)) ? end : first_of(at, end, ":"));
}

size_t find_hosts(evb_key text, evb_key hosts[MOST_READINGS])
{
    const char *at = text.size ? text.data : "", *end = at + text.size;
    while (at < end && (unsigned char)*at <= ' ')
        at++;
    while (at < end && (unsigned char)end[-1] <= ' ')
        end--;
    const char *slash = first_of(at, end, AUTHORITY_ENDS);
    if (slash == at && !(end - at > 1 && is_in(at[0], SLASHES) && is_in(at[1], SLASHES))) {
        hosts[0] = span(at, at); /* only a path, or nothing */
        return 1;
    }
    const char *start = slash == at ? at : after_scheme(at, slash, end);
    const char *bracket = first_of(at, slash, "<"); /* Bob <bob@a.example> */
    if (!start && bracket < slash)
        start = after_scheme(at = bracket, slash, end);
    for (at = start ? start : at; start && at < end && is_in(*at, SLASHES "\t\n\r");)
        at++;

    end = first_of(at, end, AUTHORITY_ENDS);
    const char *space = first_of(at, end, " \t");
    hosts[0] = host_of(at, space);
    if (!start || space == end)
        return 1;
    hosts[1] = host_of(at, end);
    return memchr(hosts[1].data, ' ', hosts[1].size) ? 1 : 2;
}
