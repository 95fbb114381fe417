/* The words of a block list: names and addresses. */
#ifndef NAMES_H
#define NAMES_H

#include <strings.h>

#include "input/text.h"

/* In any ASCII letter case. */
static inline bool same_name(evb_key one, evb_key other)
{
    return one.size == other.size && strncasecmp(one.data, other.data, one.size) == 0;
}

/* The same, for a list that ends in NULL. */
static inline bool is_any_of(evb_key word, const char *const *names)
{
    for (; *names; names++)
        if (word.size && (**names | 0x20) == (*(const char *)word.data | 0x20) &&
            same_name(word, (evb_key){*names, strlen(*names)}))
            return true;
    return false;
}

/* IPv4 or IPv6, going by its characters. */
bool is_address(evb_key word);

/* The zero or loopback address. A name that is sent to any other is not blocked, but moved. */
bool is_dead_end(evb_key address);

/* What every hosts file says of the machine itself. */
bool is_own_name(evb_key word);

/* The key for NAME, *.NAME or .NAME. A top-level domain needs such a start, or `any_level`. */
bool read_name(evb_key word, bool any_level, char name[EVB_MAX_HOST + 1]);

/* Up to a comment: # anywhere, or ! or ; at the start of a word. */
evb_key before_comment(evb_key line);

#endif
