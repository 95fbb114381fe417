#include "commands/domains.h"

#include <string.h>

#include "input/host_name.h"

enum {
    HOSTS = 256,
    MAX_DOMAINS = MAX_HOST_NAME + 1, /* of one host: itself, and one for each dot */
    DOMAINS = 2048
};

/* The look-ups of some records, gathered into one call. */
struct lookups {
    size_t host_count;
    struct host_name hosts[HOSTS];
    size_t count;
    evb_key domains[DOMAINS];
    size_t records[DOMAINS];
    bool present[DOMAINS];
};

static void add_domains(struct lookups *lookups, const struct host_name *host, size_t record)
{
    const char *end = host->text + host->size;
    bool has_parents = !is_address((evb_key){host->text, host->size});
    for (const char *at = host->text; at < end;) {
        lookups->domains[lookups->count] = (evb_key){at, (size_t)(end - at)};
        lookups->records[lookups->count++] = record;
        const char *dot = has_parents ? memchr(at, '.', (size_t)(end - at)) : NULL;
        at = dot ? dot + 1 : end;
    }
}

static enum status look_up(struct stream *stream, struct lookups *lookups)
{
    int code =
        evb_check_many(stream->filter.handle, lookups->domains, lookups->count, lookups->present);
    for (size_t i = 0; i < lookups->count; i++)
        stream->answers[lookups->records[i]] |= lookups->present[i];
    lookups->count = lookups->host_count = 0;
    return status_of(code);
}

enum status check_domains(struct stream *stream, const struct batch *batch, uint64_t *hostless)
{
    static struct lookups lookups;
    memset(stream->answers, false, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        struct host_name *host = &lookups.hosts[lookups.host_count++];
        if (find_host_name(batch->keys[i], host))
            add_domains(&lookups, host, i);
        else if (host->problem)
            return fail("cannot convert an international name: %s", host->problem);
        else
            ++*hostless;
        bool full = lookups.host_count == HOSTS || lookups.count > DOMAINS - MAX_DOMAINS;
        if (full && look_up(stream, &lookups))
            return STATUS_ERROR;
    }
    return look_up(stream, &lookups);
}
