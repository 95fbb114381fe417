#include "names.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPLACES_LIBC __attribute__((visibility("default")))

struct answer {
    struct addrinfo list[3];
    struct sockaddr_in peers[3];
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
REPLACES_LIBC int getaddrinfo(const char *name, const char *port, const struct addrinfo *wanted,
                              struct addrinfo **found)
{
    (void)wanted;
    static const char *const hosts[] = {"127.0.0.2", "127.0.0.1", "127.0.0.3"};
    bool is_number = strcmp(name, "127.0.0.1") == 0;
    REQUIRE(is_number || strstr(name, ".test"), "%s was looked up", name);
    struct answer *answer = calloc(1, sizeof *answer);
    for (int i = 0; i < LENGTH(hosts); i++) {
        answer->peers[i] =
            (struct sockaddr_in){AF_INET, htons((uint16_t)strtol(port, NULL, 10)),
                                 .sin_addr = {inet_addr(is_number ? name : hosts[i])}};
        answer->list[i] = (struct addrinfo){.ai_family = AF_INET,
                                            .ai_socktype = SOCK_STREAM,
                                            .ai_addr = (struct sockaddr *)&answer->peers[i],
                                            .ai_addrlen = sizeof answer->peers[i]};
        if (i && !is_number)
            answer->list[i - 1].ai_next = &answer->list[i];
    }
    *found = answer->list;
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
REPLACES_LIBC void freeaddrinfo(struct addrinfo *list)
{
    free(list);
}

int open_at(evb_store **store, const char *format, ...)
{
    char url[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(url, sizeof url, format, arguments);
    va_end(arguments);
    int code = evb_store_open(url, 0, store);
    REQUIRE(!strstr(code ? evb_last_error() : evb_store_location(*store), "ecret"), "%s leaks",
            url);
    return code;
}

void use_and_close(evb_store *store)
{
    enum {
        KEYS = 500
    };
    evb_filter *filter = create_seen(store, 100000);
    ck_assert_uint_eq(add_range(filter, 0, KEYS), KEYS);
    ck_assert_uint_eq(find_range(filter, 0, KEYS), KEYS);
    ck_assert(!has_text(filter, "absent"));
    OK(evb_close(filter));
    OK(evb_drop(store, "seen"));
    evb_store_close(store);
}
