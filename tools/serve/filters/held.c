#include "filters/held.h"

#include <pthread.h>
#include <string.h>

#include "settings.h"

/* For the time between held_any_due() and the library's own look at the clock. */
enum {
    MARGIN_MS = 20
};

static _Thread_local struct holder *mine;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list holders = EMPTY_LIST(holders);

static struct held *find(const char *name)
{
    for (size_t i = 0; mine && i < mine->count; i++)
        if (strcmp(mine->held[i].handle->name, name) == 0)
            return &mine->held[i];
    return NULL;
}

static void let_go(struct held *held)
{
    handle_release(held->handle);
    *held = mine->held[--mine->count];
}

/* 0 also if it was dropped. */
static uint64_t deadline_of(const struct handle *handle)
{
    uint64_t deadline_ms = 0;
    return evb_deadline(handle->filter, &deadline_ms) ? 0 : deadline_ms;
}

static void note_deadline(uint64_t deadline_ms)
{
    if (mine->earliest_ms && mine->earliest_ms <= deadline_ms)
        return;
    pthread_mutex_lock(&mutex);
    if (!mine->earliest_ms)
        list_append(&holders, &mine->link, mine);
    mine->earliest_ms = deadline_ms;
    pthread_mutex_unlock(&mutex);
}

/* It takes over the caller's use of the handle. */
static void hold(struct handle *handle, uint64_t deadline_ms)
{
    if (mine->count == MOST_HELD) {
        struct held *latest = mine->held;
        for (struct held *held = mine->held; held < mine->held + MOST_HELD; held++)
            latest = held->deadline_ms > latest->deadline_ms ? held : latest;
        if (latest->deadline_ms <= deadline_ms)
            return;
        let_go(latest);
    }
    mine->held[mine->count++] = (struct held){handle, deadline_ms};
    note_deadline(deadline_ms);
}

int filter_acquire(const char *name, struct handle **handle)
{
    int code = handle_acquire(name, handle);
    if (!mine || (code && code != EVB_NOT_FOUND))
        return code;
    struct held *held = find(name);
    uint64_t deadline_ms = !code ? deadline_of(*handle) : held ? deadline_of(held->handle) : 0;
    if (code && held && deadline_ms && (int64_t)deadline_ms <= calendar_ms()) {
        *handle = held->handle;
        return 0;
    }
    if (held)
        let_go(held);
    if (!code && deadline_ms)
        hold(*handle, deadline_ms);
    return code;
}

void filter_release(struct handle *handle)
{
    for (size_t i = 0; mine && i < mine->count; i++)
        if (mine->held[i].handle == handle)
            return;
    handle_release(handle);
}

/* A transaction must hold what it has found. */
int filter_peek(const char *name, evb_info **info)
{
    struct handle *handle = NULL;
    evb_filter *own = NULL;
    int code = 0;
    if (mine)
        code = filter_acquire(name, &handle);
    else if (!(handle = handle_if_open(name)))
        code = missing_if_bad_name(
            evb_open(settings.store, name, EVB_OPEN_READ_ONLY | EVB_OPEN_BY_NAME, &own));
    if (!code)
        code = evb_describe(handle ? handle->filter : own, EVB_BRIEF, info);
    (void)evb_close(own);
    filter_release(handle);
    return code == EVB_DROPPED ? EVB_NOT_FOUND : code;
}

uint64_t filter_bytes(const char *name)
{
    evb_info *info = NULL;
    uint64_t bytes = filter_peek(name, &info) ? 0 : info->bytes;
    evb_info_free(info);
    return bytes;
}

void holding_begin(struct holder *holder)
{
    holder->count = 0;
    holder->earliest_ms = 0;
    mine = holder;
}

void holding_end(void)
{
    while (mine->count)
        let_go(mine->held);
    if (mine->earliest_ms) {
        pthread_mutex_lock(&mutex);
        list_remove(&mine->link);
        pthread_mutex_unlock(&mutex);
    }
    mine = NULL;
}

uint64_t held_id(const char *name)
{
    const struct held *held = find(name);
    return held ? held->handle->id : 0;
}

void held_forget(const char *name)
{
    struct held *held = find(name);
    if (held)
        let_go(held);
}

bool held_any_due(void)
{
    uint64_t soon_ms = (uint64_t)calendar_ms() + MARGIN_MS;
    pthread_mutex_lock(&mutex);
    const struct holder *holder = list_first(&holders);
    while (holder && holder->earliest_ms > soon_ms)
        holder = list_next(&holder->link);
    pthread_mutex_unlock(&mutex);
    return holder;
}
