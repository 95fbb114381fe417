#include "input/host_name.h"

#include <ctype.h>
#include <stdlib.h>

#include "formats/formats.h"
#include "input/text.h"

enum {
    MAX_LABEL = 63,
    MAX_WRITTEN = 4096 /* bytes of a name in UTF-8 or with % escapes */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool is_address(evb_key text)
{
    const char *zone = memchr(text.data, '%', text.size);
    size_t dots = 0;
    size_t colons = 0;
    bool letters = false;
    for (const char *at = text.data; at < (zone ? zone : end_of(text)); at++) {
        dots += *at == '.';
        colons += *at == ':';
        letters |= *at > '9';
        if (*at != '.' && *at != ':' && !isxdigit((unsigned char)*at))
            return false;
    }
    return colons >= 2 || (dots == 3 && !letters);
}

static bool is_ascii(evb_key text)
{
    unsigned char all = 0;
    for (size_t i = 0; i < text.size; i++)
        all |= ((const unsigned char *)text.data)[i];
    return all < 0x80;
}

static bool copy_lower(evb_key text, struct host_name *name)
{
    const char *from = text.data;
    name->size = text.size - (text.size && from[text.size - 1] == '.');
    if (name->size > MAX_HOST_NAME)
        return false;
    for (size_t i = 0; i < name->size; i++)
        name->text[i] = (char)(from[i] >= 'A' && from[i] <= 'Z' ? from[i] + 'a' - 'A' : from[i]);
    name->text[name->size] = '\0';
    return true;
}

static bool make_canonical(evb_key text, struct host_name *name)
{
    static _Thread_local const struct formats *formats;
    if (is_ascii(text))
        return copy_lower(text, name);
    char written[MAX_WRITTEN + 1];
    if (text.size > MAX_WRITTEN || (!formats && !(formats = load_formats(&name->problem))))
        return false;
    memcpy(written, text.data, text.size);
    written[text.size] = '\0';
    char *ascii = formats->ascii_name(written);
    bool fits = ascii && copy_lower((evb_key){ascii, strlen(ascii)}, name);
    free(ascii);
    return fits;
}

bool read_host_name(evb_key text, struct host_name *name)
{
    name->problem = NULL;
    if (!make_canonical(text, name))
        return false;
    size_t label = 0;
    bool all_digits = true;
    for (const char *at = name->text; *at; at++) {
        if (*at == '.' && label) {
            label = 0;
            all_digits = true;
            continue;
        }
        bool letter = (*at >= 'a' && *at <= 'z') || *at == '-' || *at == '_';
        if ((!letter && !is_digit(*at)) || ++label > MAX_LABEL)
            return false;
        all_digits &= !letter;
    }
    return !all_digits && name->text[name->size - 1] != '-';
}

/* Browsers take a backslash for a slash, and any number of slashes for two. */
static evb_key authority_of(evb_key text)
{
    const char *at = text.data;
    const char *end = end_of(text);
    const char *slash = find_any(at, end, "/\\?#");
    const char *bracket = memchr(at, '<', (size_t)(slash - at)); /* Bob <bob@a.example> */
    at = bracket ? bracket : at;
    if (slash == at ||
        (slash[-1] == ':' && slash < end &&
         (starts_with(between(slash, end), "//") || !memchr(at, '.', (size_t)(slash - at)))))
        for (at = slash; at < end && is_one_of(*at, "/\\");)
            at++;
    bool is_path = at == (const char *)text.data + 1;
    return between(at, is_path ? at : find_any(at, end, "/\\?# \t"));
}

static evb_key host_of(evb_key authority)
{
    const char *user_end = memrchr(authority.data, '@', authority.size);
    const char *at = user_end ? user_end + 1 : authority.data;
    const char *end = end_of(authority);
    while (at < end && is_one_of(*at, "\"'<([")) /* logs quote, and URLs bracket IPv6 */
        at++;
    while (at < end && is_one_of(end[-1], "\"'>),;."))
        end--;
    evb_key host = between(at, find_any(at, end, "]"));
    return is_address(host) ? host : between(at, find_any(at, end_of(host), ":"));
}

static evb_key decode_escapes(evb_key text, char *into)
{
    size_t size = 0;
    for (const char *at = text.data; at < end_of(text); at++) {
        into[size++] = *at;
        if (*at != '%' || end_of(text) - at < 3 || !isxdigit((unsigned char)at[1]) ||
            !isxdigit((unsigned char)at[2]))
            continue;
        into[size - 1] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        at += 2;
    }
    return (evb_key){into, size};
}

bool find_host_name(evb_key text, struct host_name *name)
{
    name->problem = NULL;
    evb_key host = host_of(authority_of(trim(text.data, end_of(text))));
    if (host.size > MAX_WRITTEN)
        host = between(end_of(host) - MAX_WRITTEN, end_of(host));
    char decoded[MAX_WRITTEN];
    if (memchr(host.data, '%', host.size))
        host = decode_escapes(host, decoded);
    /* No label on its left may hide a blocked domain, however odd or long it is. */
    while (!make_canonical(host, name)) {
        const char *dot = memchr(host.data, '.', host.size);
        if (!dot || name->problem)
            return false;
        host = between(dot + 1, end_of(host));
    }
    return name->size && !is_text(host, "-");
}
