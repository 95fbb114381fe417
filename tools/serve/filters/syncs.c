#include "filters/syncs.h"

#include <pthread.h>
#include <string.h>

#include "filters/first_adds.h"
#include "settings.h"

enum {
    ONE_BY_ONE = 256
};

struct changes {
    size_t count;
    bool whole_store; /* there were more */
    struct {
        struct name name;
        uint64_t id;
    } filters[ONE_BY_ONE];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct changes noted;
static _Atomic uint64_t period = 1;
static struct sync_state state;
static uint64_t requests; /* for a sync in the background */

static void note_locked(const char *name, uint64_t id)
{
    noted.whole_store |= noted.count == ONE_BY_ONE;
    if (!noted.whole_store) {
        memcpy(noted.filters[noted.count].name.text, name, strlen(name) + 1);
        noted.filters[noted.count++].id = id;
    }
}

/* If the period is still the same after the change, its sync has yet to begin. */
void note_change(struct handle *handle)
{
    if (handle->noted_in == period || !handle->writable)
        return;
    pthread_mutex_lock(&mutex);
    note_locked(handle->name, handle->id);
    handle->noted_in = period;
    handle->shares_commit = false;
    pthread_mutex_unlock(&mutex);
}

static enum status status_of_sync(int code)
{
    return code ? fail("cannot sync recent adds to disk: %s", evb_last_error()) : STATUS_OK;
}

/* One that was let go or renamed is left to a sync of the whole store. */
static enum status sync_one(const char *name, uint64_t id, bool *whole_store)
{
    struct handle *handle = handle_if_open(name);
    int code = handle && handle->id == id ? evb_sync(handle->filter) : EVB_DROPPED;
    *whole_store |= code == EVB_DROPPED;
    enum status status = status_of_sync(code == EVB_DROPPED ? 0 : code);
    if (code == EVB_DAMAGED) /* as when its files were deleted and restored */
        handle_retire(handle);
    else if (status)
        note_change(handle);
    handle_release(handle);
    return status;
}

/* A server that may not write the store has nothing of its own to sync. */
static enum status sync_store(void)
{
    int code = settings.read_only ? 0 : evb_store_sync(settings.store);
    return status_of_sync(code == EVB_READ_ONLY && !handles_ever_writable() ? 0 : code);
}

/* The first takes in the whole store, for the adds of an earlier server that was killed. */
static enum status sync_noted(void)
{
    static struct changes taken;
    static bool store_is_due = true;
    pthread_mutex_lock(&mutex);
    taken = noted;
    noted.count = 0;
    noted.whole_store = false;
    period++;
    pthread_mutex_unlock(&mutex);
    enum status status = STATUS_OK;
    for (size_t i = 0; !taken.whole_store && i < taken.count; i++)
        status =
            worse(status, sync_one(taken.filters[i].name.text, taken.filters[i].id, &store_is_due));
    store_is_due |= taken.whole_store;
    enum status of_store = store_is_due ? sync_store() : STATUS_OK;
    store_is_due = of_store != STATUS_OK;
    return worse(status, of_store);
}

void syncs_start(void)
{
    state.last_ms = (uint64_t)calendar_ms();
}

struct sync_state sync_state(void)
{
    pthread_mutex_lock(&mutex);
    struct sync_state now = state;
    pthread_mutex_unlock(&mutex);
    return now;
}

void sync_expect(void)
{
    pthread_mutex_lock(&mutex);
    requests++;
    state.in_background = true;
    pthread_mutex_unlock(&mutex);
}

/* Clients take a new LASTSAVE for the end of their BGSAVE, so an earlier sync must not move it. */
static enum status sync_and_record(void)
{
    pthread_mutex_lock(&mutex);
    uint64_t served = requests;
    pthread_mutex_unlock(&mutex);
    uint64_t began_ms = (uint64_t)calendar_ms();
    enum status status = sync_noted();
    pthread_mutex_lock(&mutex);
    state.failed = status != STATUS_OK;
    state.in_background = requests != served;
    if (!state.failed && !state.in_background)
        state.last_ms = began_ms;
    pthread_mutex_unlock(&mutex);
    return status;
}

/* One at a time, so that SAVE also waits for the changes that another sync has taken on. */
enum status sync_changes(void)
{
    static pthread_mutex_t syncing = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&syncing);
    enum status status = sync_and_record();
    pthread_mutex_unlock(&syncing);
    handles_forget_gone();
    return status;
}

/* Every add is on disk before the slower work of calling each filter clean. */
enum status sync_and_close(void)
{
    enum status status = sync_changes();
    take_expected_adds(NULL);
    forget_taken_adds();
    handles_close_all();
    return worse(status, sync_store());
}
