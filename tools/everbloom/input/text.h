/* Pieces of a line. */
#ifndef TEXT_H
#define TEXT_H

#include <everbloom.h>
#include <string.h>

/* Not isspace(): a key must not depend on the locale. */
static inline bool is_white(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline evb_key between(const char *at, const char *end)
{
    return (evb_key){at, (size_t)(end - at)};
}

static inline const char *end_of(evb_key text)
{
    return (const char *)text.data + text.size;
}

static inline evb_key trim(const char *at, const char *end)
{
    while (at < end && is_white(*at))
        at++;
    while (at < end && is_white(end[-1]))
        end--;
    return between(at, end);
}

/* Moves `*at` past the word. It is empty if there is none. */
static inline evb_key next_word(const char **at, const char *end)
{
    const char *start = *at;
    while (start < end && is_white(*start))
        start++;
    const char *stop = start;
    while (stop < end && !is_white(*stop))
        stop++;
    *at = stop;
    return between(start, stop);
}

/* The first of these characters, or else `end`. */
static inline const char *find_any(const char *at, const char *end, const char *set)
{
    while (at < end && !is_one_of(*at, set))
        at++;
    return at;
}

static inline bool starts_with(evb_key text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static inline bool is_text(evb_key text, const char *whole)
{
    return text.size == strlen(whole) && starts_with(text, whole);
}

/* Moves past `start`, if the text has it. */
static inline bool skip_start(evb_key *text, const char *start)
{
    bool found = starts_with(*text, start);
    if (found)
        *text = between((const char *)text->data + strlen(start), end_of(*text));
    return found;
}

#endif
