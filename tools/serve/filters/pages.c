#include "filters/pages.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/clock.h"
#include "filters/space.h"
#include "settings.h"

enum {
    IDLE_MS = 60000
};

struct placed {
    uint32_t place; /* 31 bits, which every client can hold */
    const char *name;
};

struct snapshot {
    struct buffer names; /* in byte order */
    size_t count;
    struct placed *order; /* NULL if there is no snapshot */
};

/* Changing `latest` takes both, so that a later snapshot never makes way for an earlier one. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t paging = PTHREAD_MUTEX_INITIALIZER;
static struct snapshot latest;
static _Atomic uint64_t used_ms;
static _Atomic uint64_t listed_checksum;

static int note_name(void *context, const char *name)
{
    struct snapshot *snapshot = context;
    buffer_add(&snapshot->names, name, strlen(name) + 1);
    snapshot->count++;
    return snapshot->names.failed ? EVB_NO_MEMORY : 0;
}

static int compare_places(const void *first, const void *second)
{
    uint32_t one = ((const struct placed *)first)->place;
    uint32_t other = ((const struct placed *)second)->place;
    return (one > other) - (one < other);
}

static int put_in_order(struct snapshot *snapshot)
{
    if (!(snapshot->order = calloc(snapshot->count + 1, sizeof *snapshot->order)))
        return EVB_NO_MEMORY;
    const char *name = snapshot->names.bytes;
    for (size_t i = 0; i < snapshot->count; i++, name += strlen(name) + 1)
        snapshot->order[i] = (struct placed){hash_of_name(name, strlen(name)) & INT32_MAX, name};
    qsort(snapshot->order, snapshot->count, sizeof *snapshot->order, compare_places);
    return 0;
}

static void swap_with_latest(struct snapshot *snapshot)
{
    pthread_mutex_lock(&paging);
    struct snapshot earlier = latest;
    latest = *snapshot;
    pthread_mutex_unlock(&paging);
    *snapshot = earlier;
}

static void free_snapshot(struct snapshot *snapshot)
{
    free(snapshot->names.bytes);
    free(snapshot->order);
}

/* The totals' checksum cannot spare this: they and the names may be of different moments. */
static int list_anew(void)
{
    struct snapshot fresh = {0};
    evb_totals totals;
    int code = space_totals(&totals);
    if (!code)
        code = evb_list_names(settings.store, note_name, &fresh);
    bool same = latest.order && latest.names.end == fresh.names.end &&
                (!fresh.count || !memcmp(latest.names.bytes, fresh.names.bytes, fresh.names.end));
    if (!code && !same && !(code = put_in_order(&fresh)))
        swap_with_latest(&fresh);
    if (!code)
        listed_checksum = totals.names_checksum;
    free_snapshot(&fresh);
    return code;
}

/* A listing that began after this call will do, so scans that start together share one. */
static int bring_up_to_date(void)
{
    static _Atomic uint64_t begun;
    static uint64_t last_good;
    uint64_t earlier = begun;
    int code = 0;
    pthread_mutex_lock(&listing);
    if (last_good <= earlier || !latest.order) {
        uint64_t mine = ++begun;
        if (!(code = list_anew()))
            last_good = mine;
    }
    used_ms = now_ms();
    pthread_mutex_unlock(&listing);
    return code;
}

static size_t first_from(uint64_t place)
{
    size_t low = 0;
    for (size_t high = latest.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (latest.order[middle].place < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* False if there is no snapshot. */
static bool copy_page(uint64_t *cursor, uint64_t count, struct buffer *names)
{
    pthread_mutex_lock(&paging);
    const struct placed *order = latest.order;
    if (order) {
        size_t first = first_from(*cursor);
        size_t at = first;
        for (; at < latest.count && (at - first < count || order[at].place == order[at - 1].place);
             at++)
            buffer_add(names, order[at].name, strlen(order[at].name) + 1);
        *cursor = at < latest.count ? order[at].place : 0;
        used_ms = now_ms();
    }
    pthread_mutex_unlock(&paging);
    return order;
}

/* Any snapshot since a scan began has every name that the scan must return. */
int page_of_names(uint64_t *cursor, uint64_t count, struct buffer *names)
{
    int code = *cursor ? 0 : bring_up_to_date();
    while (!code && !copy_page(cursor, count, names))
        code = bring_up_to_date();
    return names->failed ? EVB_NO_MEMORY : code;
}

bool pages_are_outdated(void)
{
    evb_totals totals;
    return space_totals(&totals) || totals.names_checksum != listed_checksum;
}

void pages_end_idle(void)
{
    if (pthread_mutex_trylock(&listing))
        return;
    struct snapshot none = {0};
    if (used_ms + IDLE_MS < now_ms())
        swap_with_latest(&none);
    pthread_mutex_unlock(&listing);
    free_snapshot(&none);
}
