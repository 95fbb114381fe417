#include "filters/handles.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "settings.h"

/* Each takes up to three of the 65,530 maps that a process usually gets; a small one takes one. */
enum {
    MOST_SEGMENTS = 12000
};

/* Closing syncs, and a client should not wait for that of a large filter. */
enum {
    LARGE_BYTES = 1 << 20,
    MOST_LEFT_TO_SYNC = 64
};

/* No library call is made under it, as any of them can take long. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *by_name;
/* The least recent first. A retired handle stays until it is synced, for SAVE to find. */
static struct list by_use = EMPTY_LIST(by_use);
static size_t handle_count; /* these two count what is in the tree */
static size_t segment_count;
static struct handle *left[MOST_LEFT_TO_SYNC];
static size_t left_count;

struct name name_of(evb_key word)
{
    struct name name;
    size_t size = word.size <= EVB_MAX_NAME && !memchr(word.data, 0, word.size) ? word.size : 0;
    memcpy(name.text, word.data, size);
    name.text[size] = '\0';
    return name;
}

/* A bad setting is EVB_INVALID too, and must not make a filter's keys absent. */
int missing_if_bad_name(int code)
{
    return code == EVB_INVALID && strstr(evb_last_error(), "filter's name") ? EVB_NOT_FOUND : code;
}

int64_t calendar_ms(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static void retire_locked(struct handle *handle)
{
    if (handle->retired)
        return;
    handle->retired = true;
    (void)tdelete(handle, &by_name, compare_names);
    handle_count--;
    segment_count -= handle->segments;
}

static void retire(struct handle *handle)
{
    pthread_mutex_lock(&mutex);
    retire_locked(handle);
    pthread_mutex_unlock(&mutex);
}

static enum status sync_changes(struct handle *handle)
{
    uint64_t changes = handle->changes;
    int code = changes == handle->synced_changes ? 0 : evb_sync(handle->filter);
    if (code && code != EVB_DROPPED) {
        say("cannot sync: %s", evb_last_error());
        if (code == EVB_DAMAGED) /* as when its files were deleted and restored */
            retire(handle);
        return STATUS_ERROR;
    }
    handle->synced_changes = changes;
    return STATUS_OK;
}

static bool leave_to_sync_locked(struct handle *handle)
{
    if (!handle->left_to_sync && handle->bytes >= LARGE_BYTES && left_count < MOST_LEFT_TO_SYNC &&
        left_count < settings.max_handles / 4) {
        handle->left_to_sync = true;
        left[left_count++] = handle;
    }
    return handle->left_to_sync;
}

static enum status release(struct handle *handle, bool in_sync)
{
    pthread_mutex_lock(&mutex);
    bool last = handle->retired && handle->users == 1 && (in_sync || !leave_to_sync_locked(handle));
    handle->users -= !last;
    pthread_mutex_unlock(&mutex);
    if (!last)
        return STATUS_OK;
    enum status status = sync_changes(handle);
    pthread_mutex_lock(&mutex);
    last = --handle->users == 0;
    if (last)
        list_remove(&handle->by_use);
    for (size_t i = 0; last && i < left_count; i++)
        if (left[i] == handle)
            left[i] = left[--left_count];
    pthread_mutex_unlock(&mutex);
    if (last) {
        status = worse(status, status_of(evb_close(handle->filter)));
        free(handle);
    }
    return status;
}

void handle_release(struct handle *handle)
{
    if (handle)
        (void)release(handle, false);
}

static struct handle *use_open(const char *name)
{
    pthread_mutex_lock(&mutex);
    struct handle **node = tfind(name, &by_name, compare_names);
    struct handle *handle = node ? *node : NULL;
    if (handle) {
        handle->users++;
        list_remove(&handle->by_use);
        list_append(&by_use, &handle->by_use, handle);
    }
    pthread_mutex_unlock(&mutex);
    return handle;
}

static void close_surplus(void)
{
    for (;;) {
        struct handle *oldest = NULL;
        pthread_mutex_lock(&mutex);
        if (handle_count > settings.max_handles || segment_count > MOST_SEGMENTS) {
            for (oldest = list_first(&by_use); oldest->retired;)
                oldest = list_next(&oldest->by_use);
            oldest->users++;
            retire_locked(oldest);
        }
        pthread_mutex_unlock(&mutex);
        if (!oldest)
            return;
        handle_release(oldest);
    }
}

/* The library's handles follow a rename and outlast a deadline; ours must stay with the name. */
static bool still_has_name(struct handle *handle)
{
    uint64_t generation = 0;
    uint64_t deadline_ms = 0;
    if (evb_generation(handle->filter, &generation) || evb_deadline(handle->filter, &deadline_ms) ||
        (deadline_ms && (int64_t)deadline_ms <= calendar_ms()))
        return false;
    if (generation == handle->generation)
        return true;
    evb_info *info = NULL;
    bool same = !evb_describe(handle->filter, 0, &info) && info->id == handle->id &&
                strcmp(info->name, handle->name.text) == 0;
    pthread_mutex_lock(&mutex);
    if (same && !handle->retired) {
        segment_count += info->file_count - handle->segments;
        handle->segments = info->file_count;
        handle->bytes = info->bytes;
        handle->generation = generation;
    }
    pthread_mutex_unlock(&mutex);
    evb_info_free(info);
    close_surplus();
    return same;
}

/* Leaves `filter` NULL if it was renamed or dropped meanwhile. */
static int open_filter(struct handle *handle)
{
    const char *name = handle->name.text;
    int code = evb_open(settings.store, name, EVB_OPEN_FAIL_WHEN_FULL, &handle->filter);
    if (code == EVB_READ_ONLY)
        code = evb_open(settings.store, name, EVB_OPEN_READ_ONLY, &handle->filter);
    uint64_t generation = 0;
    evb_info *info = NULL;
    if (!code && !(code = evb_generation(handle->filter, &generation)))
        code = evb_describe(handle->filter, 0, &info);
    if (!code && strcmp(info->name, name) == 0) {
        handle->id = info->id;
        handle->counting = info->kind == EVB_COUNTING;
        handle->dynamic = info->kind == EVB_DYNAMIC;
        handle->generation = generation;
        handle->segments = info->file_count;
        handle->bytes = info->bytes;
        if (info->unclean)
            say("warning: '%s' is unclean: adds after its last sync may be missing", name);
    } else {
        (void)evb_close(handle->filter);
        handle->filter = NULL;
    }
    evb_info_free(info);
    return code == EVB_DROPPED ? 0 : missing_if_bad_name(code);
}

static int open_new(const char *name, struct handle **opened)
{
    struct handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return EVB_NO_MEMORY;
    handle->name = name_of((evb_key){name, strlen(name)});
    int code = open_filter(handle);
    if (!handle->filter) {
        free(handle);
        return code;
    }
    pthread_mutex_lock(&mutex);
    struct handle **node = tsearch(handle, &by_name, compare_names);
    handle->retired = !node || *node != handle; /* another thread was first */
    handle->users = 1;
    handle_count += !handle->retired;
    segment_count += handle->retired ? 0 : handle->segments;
    list_append(&by_use, &handle->by_use, handle);
    pthread_mutex_unlock(&mutex);
    close_surplus();
    *opened = handle;
    return 0;
}

int handle_acquire(const char *name, struct handle **handle)
{
    while ((*handle = use_open(name))) {
        if (still_has_name(*handle))
            return 0;
        retire(*handle);
        handle_release(*handle);
    }
    int code = 0;
    while (!code && !*handle)
        code = open_new(name, handle);
    return code;
}

/* A handle unmaps the files that are gone at its next call. */
static void refresh_left(void)
{
    struct handle *copy[MOST_LEFT_TO_SYNC];
    pthread_mutex_lock(&mutex);
    size_t count = left_count;
    for (size_t i = 0; i < count; i++)
        (copy[i] = left[i])->users++;
    pthread_mutex_unlock(&mutex);
    for (size_t i = 0; i < count; i++) {
        (void)evb_generation(copy[i]->filter, &(uint64_t){0});
        handle_release(copy[i]);
    }
}

void handle_forget(const char *name)
{
    refresh_left();
    struct handle *handle = use_open(name);
    if (handle && !still_has_name(handle))
        retire(handle);
    handle_release(handle);
}

/* Over a copy of the list, whose order changes with every use. */
static enum status sync_each(bool closes)
{
    size_t count = 0;
    struct handle *handle = NULL;
    pthread_mutex_lock(&mutex);
    for (handle = list_first(&by_use); handle; handle = list_next(&handle->by_use))
        count++;
    struct handle **all = calloc(count + 1, sizeof(struct handle *));
    count = 0;
    for (handle = list_first(&by_use); all && handle; handle = list_next(&handle->by_use)) {
        handle->users++;
        all[count++] = handle;
    }
    pthread_mutex_unlock(&mutex);
    enum status status = all ? STATUS_OK : fail("cannot sync: out of memory");
    for (size_t i = 0; i < count; i++) {
        status = worse(status, sync_changes(all[i]));
        if (closes || !still_has_name(all[i]))
            retire(all[i]);
        status = worse(status, release(all[i], true));
    }
    free((void *)all);
    return status;
}

/* One at a time, as each keeps every filter in its copy of the list open. */
enum status handles_sync_all(void)
{
    static pthread_mutex_t syncing = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&syncing);
    enum status status = sync_each(false);
    pthread_mutex_unlock(&syncing);
    return status;
}

/* Every add is on disk before the slower work of marking each filter clean. */
enum status handles_close_all(void)
{
    enum status status = sync_each(false);
    return worse(status, sync_each(true));
}

size_t handles_open(void)
{
    pthread_mutex_lock(&mutex);
    size_t count = handle_count;
    pthread_mutex_unlock(&mutex);
    return count;
}
