#include "filters/handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "filters/space.h"
#include "settings.h"

enum {
    LARGE_BYTES = 2 << 20, /* a file this large is mapped in up to three parts */
    MOST_WARNINGS = 100
};

/* No library call that can take long is made under it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct handle **buckets;
static size_t bucket_count;                     /* a power of two */
static struct list by_age = EMPTY_LIST(by_age); /* in which one that was used gets another round */
static struct list resting = EMPTY_LIST(resting);
static size_t handle_count; /* these two count only `by_age` */
static size_t map_count;
static size_t resting_count;
static atomic_bool ever_writable;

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
    return (int64_t)(clock_ns(CLOCK_REALTIME) / 1000000);
}

enum status handles_start(void)
{
    bucket_count = 1;
    while (bucket_count < settings.options.max_open + settings.max_resting)
        bucket_count *= 2;
    buckets = (struct handle **)calloc(bucket_count, sizeof(struct handle *));
    return buckets ? STATUS_OK : fail("out of memory");
}

/* With the mutex: where it is in the table, or else the end of its bucket. */
static struct handle **place_of(const char *name, uint64_t hash)
{
    struct handle **place = &buckets[hash & (bucket_count - 1)];
    while (*place && ((*place)->hash != hash || strcmp((*place)->name, name) != 0))
        place = &(*place)->next;
    return place;
}

static void enter_list(struct handle *handle, bool rests)
{
    handle->rests = rests;
    list_append(rests ? &resting : &by_age, &handle->by_age, handle);
    ++*(rests ? &resting_count : &handle_count);
    map_count += rests ? 0 : handle->maps;
}

static void leave_list(struct handle *handle)
{
    list_remove(&handle->by_age);
    --*(handle->rests ? &resting_count : &handle_count);
    map_count -= handle->rests ? 0 : handle->maps;
}

static void retire_locked(struct handle *handle)
{
    if (handle->retired)
        return;
    handle->retired = true;
    *place_of(handle->name, handle->hash) = handle->next;
    leave_list(handle);
}

void handle_retire(struct handle *handle)
{
    pthread_mutex_lock(&mutex);
    retire_locked(handle);
    pthread_mutex_unlock(&mutex);
}

void handle_release(struct handle *handle)
{
    if (!handle)
        return;
    pthread_mutex_lock(&mutex);
    bool last = --handle->users == 0 && handle->retired;
    pthread_mutex_unlock(&mutex);
    if (last) {
        (void)evb_close(handle->filter); /* which cannot fail, as it does not sync */
        free(handle);
    }
}

/* With the mutex. Moving a handle at each use would touch two more that are not in the cache. */
static struct handle *oldest_unused(void)
{
    struct handle *oldest = NULL;
    while ((oldest = list_first(&by_age))->was_used) {
        oldest->was_used = false;
        list_remove(&oldest->by_age);
        list_append(&by_age, &oldest->by_age, oldest);
    }
    return oldest;
}

/* With the mutex. Only a small one is quick enough to unmap under that. */
static struct handle *next_to_close(size_t most_open)
{
    while (handle_count > most_open || map_count > settings.max_maps) {
        struct handle *oldest = oldest_unused();
        if (oldest->users || oldest->large || evb_rest(oldest->filter))
            return oldest;
        leave_list(oldest);
        enter_list(oldest, true);
    }
    return resting_count > (most_open ? settings.max_resting : 0) ? list_first(&resting) : NULL;
}

static void close_while_above(size_t most_open)
{
    for (;;) {
        pthread_mutex_lock(&mutex);
        struct handle *oldest = next_to_close(most_open);
        if (oldest) {
            oldest->users++;
            retire_locked(oldest);
        }
        pthread_mutex_unlock(&mutex);
        if (!oldest)
            return;
        handle_release(oldest);
    }
}

/* While it is in neither list. */
static void note_size(struct handle *handle, const evb_info *info)
{
    handle->large = info->bytes >= LARGE_BYTES;
    handle->maps = (unsigned)info->file_count * (handle->large ? 3 : 1) + (info->allowed > 0);
}

/* The library's handles follow a swap and outlast a deadline; ours stay with one filter. */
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
    bool same = !evb_describe(handle->filter, EVB_BRIEF, &info) && info->id == handle->id;
    pthread_mutex_lock(&mutex);
    if (same && !handle->retired) {
        leave_list(handle);
        note_size(handle, info);
        enter_list(handle, false);
        handle->generation = generation;
    }
    pthread_mutex_unlock(&mutex);
    evb_info_free(info);
    close_while_above(settings.options.max_open);
    return same;
}

/* Releases it if not. */
static bool keep_if_current(struct handle *handle)
{
    if (still_has_name(handle))
        return true;
    handle_retire(handle);
    handle_release(handle);
    return false;
}

struct handle *handle_if_open(const char *name)
{
    uint64_t hash = hash_of_name(name, strlen(name));
    for (;;) {
        pthread_mutex_lock(&mutex);
        struct handle *handle = *place_of(name, hash);
        bool wakes = handle && handle->rests;
        if (handle) {
            handle->users++;
            handle->was_used = true;
        }
        if (wakes) {
            leave_list(handle);
            enter_list(handle, false);
        }
        pthread_mutex_unlock(&mutex);
        if (wakes)
            close_while_above(settings.options.max_open);
        if (!handle || keep_if_current(handle))
            return handle;
    }
}

/* After a power cut there may be many, and each may be opened over and over. */
static void warn_of_unclean(const char *name)
{
    static atomic_ulong warnings;
    unsigned long earlier = warnings++;
    if (earlier < MOST_WARNINGS)
        say("warning: '%s' is unclean: adds after its last sync may be missing; add those keys "
            "again, then run 'everbloom sync --recovered' on it",
            name);
    else if (earlier == MOST_WARNINGS)
        say("warning: more filters are unclean; `everbloom list` shows which");
}

/* Leaves `filter` NULL if it was renamed or dropped meanwhile. */
static int open_filter(struct handle *handle)
{
    const char *name = handle->name;
    const unsigned flags = EVB_OPEN_BY_NAME | EVB_OPEN_NO_SYNC | EVB_OPEN_FAIL_WHEN_FULL;
    int code =
        settings.read_only ? EVB_READ_ONLY : evb_open(settings.store, name, flags, &handle->filter);
    bool writable = !code;
    if (writable)
        code = evb_guard_growth(handle->filter, space_allows_growth, handle);
    else if (code == EVB_READ_ONLY)
        code =
            evb_open(settings.store, name, EVB_OPEN_BY_NAME | EVB_OPEN_READ_ONLY, &handle->filter);
    uint64_t generation = 0;
    evb_info *info = NULL;
    if (!code && !(code = evb_generation(handle->filter, &generation)))
        code = evb_describe(handle->filter, EVB_BRIEF, &info);
    if (!code) {
        note_size(handle, info);
        handle->id = info->id;
        handle->counting = info->kind == EVB_COUNTING;
        handle->dynamic = info->kind == EVB_DYNAMIC;
        handle->only_rotates = info->kind == EVB_EXPIRING && !(info->flags & EVB_AUTO_CAPACITY);
        /* The first add to an unclean one reads all of it, which others must not wait for. */
        handle->shares_commit =
            writable && info->first_add_waits && !(info->unclean && handle->large);
        handle->generation = generation;
        handle->writable = writable;
        ever_writable |= writable;
        if (info->unclean)
            warn_of_unclean(name);
    } else {
        (void)evb_close(handle->filter);
        handle->filter = NULL;
    }
    evb_info_free(info);
    return code == EVB_DROPPED ? 0 : missing_if_bad_name(code);
}

static int open_new(const char *name, struct handle **opened)
{
    struct handle *handle = calloc(1, sizeof *handle + strlen(name) + 1);
    if (!handle)
        return EVB_NO_MEMORY;
    memcpy(handle->name, name, strlen(name) + 1);
    int code = open_filter(handle);
    if (!handle->filter) {
        free(handle);
        return code;
    }
    handle->hash = hash_of_name(name, strlen(name));
    handle->users = 1;
    handle->was_used = true;
    pthread_mutex_lock(&mutex);
    struct handle **place = place_of(name, handle->hash);
    handle->retired = *place != NULL; /* another thread was first */
    if (!handle->retired) {
        *place = handle;
        enter_list(handle, false);
    }
    pthread_mutex_unlock(&mutex);
    close_while_above(settings.options.max_open);
    *opened = handle;
    return 0;
}

int handle_acquire(const char *name, struct handle **handle)
{
    int code = 0;
    *handle = handle_if_open(name);
    while (!code && !*handle)
        code = open_new(name, handle);
    return code;
}

void handle_forget(const char *name)
{
    handle_release(handle_if_open(name));
}

/* One at a time, so that the others can make way meanwhile. One that rests holds no file. */
void handles_forget_gone(void)
{
    for (size_t bucket = 0, place = 0; bucket < bucket_count;) {
        pthread_mutex_lock(&mutex);
        for (; !buckets[bucket] && bucket + 1 < bucket_count; place = 0)
            bucket++;
        struct handle *handle = buckets[bucket];
        for (size_t i = 0; handle && (handle->rests || i++ < place);)
            handle = handle->next;
        if (handle)
            handle->users++;
        pthread_mutex_unlock(&mutex);
        if (!handle) {
            bucket++;
            place = 0;
        } else if (keep_if_current(handle)) {
            handle_release(handle);
            place++;
        }
    }
}

void handles_close_all(void)
{
    close_while_above(0);
}

size_t handles_open(void)
{
    pthread_mutex_lock(&mutex);
    size_t count = handle_count;
    pthread_mutex_unlock(&mutex);
    return count;
}

bool handles_ever_writable(void)
{
    return ever_writable;
}
