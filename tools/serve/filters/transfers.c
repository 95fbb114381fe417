#include "filters/transfers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct transfer transfers[MAX_TRANSFERS];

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
    if (best) {
        best->in_use = true;
        best->client = client;
    }
    pthread_mutex_unlock(&mutex);
    return best;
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

struct transfer *transfer_begin(const char *name, bool incoming, uint64_t client)
{
    struct transfer *transfer = claim_own(name, incoming, client);
    if (transfer)
        transfer_end(transfer);
    const char *directory = getenv("TMPDIR");
    int fd = open(directory ? directory : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    pthread_mutex_lock(&mutex);
    for (transfer = transfers; transfer < transfers + MAX_TRANSFERS && transfer->open;)
        transfer++;
    bool found = transfer < transfers + MAX_TRANSFERS;
    if (found)
        *transfer = (struct transfer){.name = name_of((evb_key){name, strlen(name)}),
                                      .client = client,
                                      .fd = fd,
                                      .incoming = incoming,
                                      .in_use = true,
                                      .open = true};
    pthread_mutex_unlock(&mutex);
    if (found)
        return transfer;
    (void)close(fd);
    errno = EBUSY;
    return NULL;
}

void transfer_pause(struct transfer *transfer)
{
    pthread_mutex_lock(&mutex);
    transfer->used_ms = now_ms();
    transfer->in_use = false;
    pthread_mutex_unlock(&mutex);
}

void transfer_end(struct transfer *transfer)
{
    (void)close(transfer->fd);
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
        pthread_mutex_unlock(&mutex);
        if (idle)
            transfer_end(each);
    }
}
