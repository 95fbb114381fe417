#include "lists/names.h"

#include <arpa/inet.h>
#include <ctype.h>

bool is_address(evb_key word)
{
    size_t dots = 0, colons = 0;
    bool letters = false;
    for (const char *at = word.data; at < end_of(word) && *at != '%'; at++) {
        dots += *at == '.';
        colons += *at == ':';
        letters |= *at > '9';
        if (*at != '.' && *at != ':' && !isxdigit((unsigned char)*at))
            return false;
    }
    return colons >= 2 || (dots == 3 && !letters);
}

bool is_dead_end(evb_key address)
{
    char text[INET6_ADDRSTRLEN];
    struct in_addr four;
    struct in6_addr six;
    if (address.size >= sizeof text)
        return false;
    *(char *)mempcpy(text, address.data, address.size) = '\0';
    if (inet_pton(AF_INET, text, &four) == 1)
        return four.s_addr == INADDR_ANY || ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, text, &six) == 1 &&
           (IN6_IS_ADDR_UNSPECIFIED(&six) || IN6_IS_ADDR_LOOPBACK(&six));
}

bool is_own_name(evb_key word)
{
    word.size -= word.size && end_of(word)[-1] == '.';
    return is_any_of(word, (const char *[]){"localhost", "localhost.localdomain", "local",
                                            "broadcasthost", "localhost4", "localhost6",
                                            "localhost4.localdomain4", "localhost6.localdomain6",
                                            NULL}) ||
           is_address(word) || (starts_with(word, "ip6-") && !memchr(word.data, '.', word.size));
}

bool read_name(evb_key word, bool any_level, char name[EVB_MAX_HOST + 1])
{
    any_level |= skip_start(&word, "*.") || skip_start(&word, ".");
    /* A sentence in Chinese has full stops too, which the key would have as dots. */
    return evb_host_name(word.data, word.size, name) == 0 &&
           (any_level || (strchr(name, '.') && memchr(word.data, '.', word.size)));
}

evb_key before_comment(evb_key line)
{
    const char *start = line.data, *at = start;
    while (at < end_of(line) && *at != '#' &&
           !((*at == '!' || *at == ';') && (at == start || is_white(at[-1]))))
        at++;
    return trim(start, at);
}
