/* Where the host is in a URL, an e-mail address or HOST:PORT, as browsers and logs have them. */
#ifndef EVB_HOST_URL_H
#define EVB_HOST_URL_H

#include "everbloom.h"

enum {
    MOST_READINGS = 2
};

/*
 * Gives the host as it is written, which may be empty, and returns 1. White space ends a URL in a
 * log but not in a browser, so it returns 2 if a browser would go to another host.
 */
size_t find_hosts(evb_key text, evb_key hosts[MOST_READINGS]);

/* IPv4 or IPv6, going by its characters. */
bool is_ip_address(evb_key text);

#endif
