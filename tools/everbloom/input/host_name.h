/* Host names, in the one form that block lists are loaded in and checked with. */
#ifndef HOST_NAME_H
#define HOST_NAME_H

#include <everbloom.h>

enum {
    MAX_HOST_NAME = 253
};

struct host_name {
    size_t size;
    char text[MAX_HOST_NAME + 1];
    const char *problem; /* why an international name could not be converted; else NULL */
};

/*
 * Lower case, with no last dot, and international labels in Punycode. Returns false unless it is
 * labels of letters, digits, '-' and '_', and no IP address.
 */
bool read_host_name(evb_key text, struct host_name *name);

/*
 * The host of a URL, an e-mail address or HOST:PORT, in that form as far as it can be. Of one that
 * is too long it gives the last labels. Returns false if there is none.
 */
bool find_host_name(evb_key text, struct host_name *name);

/* IPv4 or IPv6, going by its characters. */
bool is_address(evb_key text);

#endif
