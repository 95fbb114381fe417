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

static struct transfer *claim(const char *name, bool incoming, uint64_t client, bool only_own)
{
    struct transfer *best = NULL;
    pthread_mutex_lock(&mutex);
    for (struct transfer *each = transfers; each < transfers + MAX_TRANSFERS; each++) {
        if (!each->open || each->in_use || each->incoming != incoming ||
            strcmp(each->name.text, name) != 0)
            continue;
        if (each->client == client ||
            (!only_own && (!best || (best->client != client && each->used_ms > best->used_ms))))
            best = each;
    }
    if (best) {
        best->in_use = true;
        best->client = client;
    }
    pthread_mutex_unlock(&mutex);
    return best;
}

struct transfer *transfer_resume(const char *name, bool incoming, uint64_t client)
{
    return claim(name, incoming, client, false);
}

struct transfer *transfer_begin(const char *name, bool incoming, uint64_t client)
{
    struct transfer *transfer = claim(name, incoming, client, true);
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
        *transfer = (struct transfer){name_of((evb_key){name, strlen(name)}),
                                      incoming,
                                      client,
                                      fd,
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
