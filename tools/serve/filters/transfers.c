#include "filters/transfers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    MAX_BARS = 256 /* then the oldest is forgotten */
};

struct bar {
    struct name name;
    uint64_t client; /* 0 once it is lifted */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct transfer transfers[MAX_TRANSFERS];
static struct bar bars[MAX_BARS];
static size_t bars_made;

static struct bar *find_bar_locked(const char *name, uint64_t client)
{
    for (struct bar *each = bars; each < bars + MAX_BARS; each++)
        if (each->client == client && strcmp(each->name.text, name) == 0)
            return each;
    return NULL;
}

static void bar_locked(const char *name, uint64_t client)
{
    if (!find_bar_locked(name, client))
        bars[bars_made++ % MAX_BARS] = (struct bar){name_of((evb_key){name, strlen(name)}), client};
}

static bool is_loading(const struct transfer *transfer, const char *name)
{
    return transfer->open && transfer->incoming && !transfer->cancelled &&
           strcmp(transfer->name.text, name) == 0;
}

static bool is_paused(const struct transfer *transfer, const char *name, bool incoming)
{
    return transfer->open && !transfer->in_use && transfer->incoming == incoming &&
           strcmp(transfer->name.text, name) == 0;
}

struct transfer *transfer_resume(const char *name, bool incoming, uint64_t client,
                                 uint64_t position)
{
    struct transfer *best = NULL;
    int best_fit = 0;
    pthread_mutex_lock(&mutex);
    for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
        if (!is_paused(each, name, incoming))
            continue;
        int fit = 2 * (each->position == position) + (each->client == client);
        if (!best || fit > best_fit || (fit == best_fit && each->used_ms > best->used_ms)) {
            best = each;
            best_fit = fit;
        }
    }
    bool barred = best && best->first_chunk.size && find_bar_locked(name, client);
    if (best && !barred) {
        best->in_use = true;
        best->client = client;
    }
    pthread_mutex_unlock(&mutex);
    errno = barred ? EEXIST : ENOENT;
    return barred ? NULL : best;
}

void transfer_share(const struct transfer *dump)
{
    for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
        pthread_mutex_lock(&mutex);
        /* One of another size cannot be mistaken for it, as the load would fail. */
        bool shares = is_paused(each, dump->name.text, false) && !each->position &&
                      each->filter_id == dump->filter_id && each->size == dump->size;
        int old = shares ? dup(each->fd) : -1; /* so that its pages are freed outside the mutex */
        if (shares)
            (void)dup3(dump->fd, each->fd, O_CLOEXEC);
        pthread_mutex_unlock(&mutex);
        if (old >= 0)
            (void)close(old);
    }
}

static struct transfer *claim_own(const char *name, bool incoming, uint64_t client)
{
    struct transfer *own = NULL;
    pthread_mutex_lock(&mutex);
    for (struct transfer *each = transfers; !own && each < transfers + MAX_TRANSFERS; each++)
        if (is_paused(each, name, incoming) && each->client == client)
            own = each;
    if (own)
        own->in_use = true;
    pthread_mutex_unlock(&mutex);
    return own;
}

/* Gives `fresh` a place, or an errno. */
static int place_locked(const struct transfer *fresh, struct transfer **place)
{
    for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
        if (!each->open && !*place)
            *place = each;
        if (fresh->incoming && is_loading(each, fresh->name.text) &&
            (each->first_chunk.size || fresh->first_chunk.size))
            return EEXIST;
    }
    if (!*place)
        return EBUSY;
    **place = *fresh;
    struct bar *bar = find_bar_locked(fresh->name.text, fresh->client);
    if (bar && fresh->incoming)
        bar->client = 0;
    return 0;
}

struct transfer *transfer_begin(const char *name, bool incoming, uint64_t client,
                                evb_key first_chunk)
{
    struct transfer *transfer = claim_own(name, incoming, client);
    if (transfer)
        transfer_end(transfer);
    const char *directory = getenv("TMPDIR");
    int fd = open(directory ? directory : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    void *copy = malloc(first_chunk.size + 1);
    int cause = ENOMEM;
    if (copy) {
        struct transfer fresh = {
            .name = name_of((evb_key){name, strlen(name)}),
            .client = client,
            .first_chunk = {memcpy(copy, first_chunk.data, first_chunk.size), first_chunk.size},
            .fd = fd,
            .incoming = incoming,
            .in_use = true,
            .open = true};
        transfer = NULL;
        pthread_mutex_lock(&mutex);
        cause = place_locked(&fresh, &transfer);
        pthread_mutex_unlock(&mutex);
    }
    if (!cause)
        return transfer;
    free(copy);
    (void)close(fd);
    errno = cause;
    return NULL;
}

void transfer_pause(struct transfer *transfer)
{
    pthread_mutex_lock(&mutex);
    transfer->used_ms = now_ms();
    bool cancelled = transfer->cancelled;
    transfer->in_use = cancelled;
    pthread_mutex_unlock(&mutex);
    if (cancelled)
        transfer_end(transfer);
}

void transfer_end(struct transfer *transfer)
{
    (void)close(transfer->fd);
    free((void *)transfer->first_chunk.data);
    pthread_mutex_lock(&mutex);
    transfer->open = false;
    pthread_mutex_unlock(&mutex);
}

void transfers_end_idle(void)
{
    for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
        pthread_mutex_lock(&mutex);
        bool idle = each->open && !each->in_use && now_ms() - each->used_ms > TRANSFER_IDLE_MS;
        each->in_use |= idle;
        if (idle && each->incoming)
            bar_locked(each->name.text, each->client);
        pthread_mutex_unlock(&mutex);
        if (idle && each->incoming)
            say("warning: giving up the load of '%s', which has had %" PRIu64 " of %" PRIu64
                " bytes; its client stopped sending, and must start again from the first chunk",
                each->name.text, each->position, each->size);
        if (idle)
            transfer_end(each);
    }
}

void transfer_cancel_load(const char *name)
{
    struct transfer *load = NULL;
    pthread_mutex_lock(&mutex);
    for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
        if (!is_loading(each, name) || !each->first_chunk.size)
            continue;
        bar_locked(name, each->client);
        load = each->in_use ? NULL : each;
        each->in_use = each->cancelled = true;
    }
    pthread_mutex_unlock(&mutex);
    if (load)
        transfer_end(load);
}

void transfer_refuse_load(const char *name, uint64_t client)
{
    pthread_mutex_lock(&mutex);
    bar_locked(name, client);
    pthread_mutex_unlock(&mutex);
    transfer_cancel_load(name);
}

bool write_at(int fd, evb_key bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size =
            pwrite(fd, (const char *)bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (size < 0)
            return false;
        done += (size_t)size;
    }
    return true;
}
