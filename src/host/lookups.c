#include "host/lookups.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "host/name.h"
#include "host/url.h"

enum {
    /* Of one name: itself, a parent for each dot, and its usual form as an address. */
    MOST_KEYS = EVB_MAX_HOST + 2
};

_Static_assert(MOST_READINGS *MOST_KEYS <= CHUNK, "any one text fits");

static const char *append_key(struct lookups *lookups, const char *text, size_t size)
{
    const char *copy = memcpy(lookups->names + lookups->used, text, size);
    lookups->used += size;
    lookups->keys[lookups->count++] = (evb_key){copy, size};
    return copy;
}

/* A browser takes 0xc0.0.2.1 and 3221225985 for 192.0.2.1. */
static void append_usual_address(struct lookups *lookups, const struct host_name *name)
{
    struct in_addr four;
    struct in6_addr six;
    char usual[INET6_ADDRSTRLEN] = "";
    if (isdigit((unsigned char)name->text[0]) && inet_aton(name->text, &four))
        (void)inet_ntop(AF_INET, &four, usual, sizeof usual);
    else if (strchr(name->text, ':') && inet_pton(AF_INET6, name->text, &six) == 1)
        (void)inet_ntop(AF_INET6, &six, usual, sizeof usual);
    if (usual[0] && strcmp(usual, name->text) != 0)
        (void)append_key(lookups, usual, strlen(usual));
}

static void append_name(struct lookups *lookups, const struct host_name *name)
{
    if (!name->size || strcmp(name->text, "-") == 0) /* what a log has for "none" */
        return;
    const char *at = append_key(lookups, name->text, name->size), *end = at + name->size;
    if (!is_ip_address((evb_key){at, name->size}))
        for (; at + 1 < end; at++)
            if (*at == '.')
                lookups->keys[lookups->count++] = (evb_key){at + 1, (size_t)(end - at - 1)};
    append_usual_address(lookups, name);
}

/* False if it does not fit. */
static bool gather_any(struct lookups *lookups, evb_key text, size_t *hostless)
{
    evb_key hosts[MOST_READINGS];
    struct host_name names[MOST_READINGS];
    size_t readings = find_hosts(text, hosts), room = 0;
    for (size_t i = 0; i < readings; i++) {
        convert_host(hosts[i], &names[i]);
        room += names[i].size + 2;
    }
    if (lookups->count + room > CHUNK ||
        lookups->used + room + readings * INET6_ADDRSTRLEN > sizeof lookups->names)
        return false;
    for (size_t i = 0; i < readings; i++)
        append_name(lookups, &names[i]);
    *hostless += lookups->count == lookups->starts[lookups->texts];
    lookups->shared[lookups->texts] = CHUNK;
    lookups->starts[++lookups->texts] = (uint16_t)lookups->count;
    return true;
}

void gather_lookups(struct lookups *lookups, const evb_key *texts, size_t count, enum simd simd,
                    size_t *hostless)
{
    lookups->texts = lookups->count = lookups->used = lookups->starts[0] = 0;
    memset(lookups->top_levels, 0, sizeof lookups->top_levels);
    memset(lookups->top_level_keys, 0, sizeof lookups->top_level_keys);
    count = chunk_size(count);
    do {
#ifdef EVB_AVX2
        if (simd >= SIMD_AVX2)
            gather_usual_avx2(lookups, texts, count);
#endif
    } while (lookups->texts < count && has_room(lookups->count, lookups->used) &&
             gather_any(lookups, texts[lookups->texts], hostless));
    memset(lookups->present + lookups->count, false, LOOKUP_PADDING);
    lookups->present[CHUNK] = false;
    (void)simd;
}

void answer_lookups(const struct lookups *lookups, bool *present)
{
    for (size_t text = 0, texts = lookups->texts; text < texts; text++) {
        const bool *first = lookups->present + lookups->starts[text];
        size_t count = (size_t)(lookups->starts[text + 1] - lookups->starts[text]);
        uint64_t answers;
        memcpy(&answers, first, sizeof answers); /* a loop of two to five rounds is mispredicted */
        bool own = count < sizeof answers ? answers & ((UINT64_C(1) << 8 * count) - 1)
                                          : memchr(first, true, count) != NULL;
        present[text] = own | lookups->present[lookups->shared[text]];
    }
}
