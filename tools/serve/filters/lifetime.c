#include "filters/lifetime.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "settings.h"

/* So that no client gives a name to another filter while the first is being dropped as due. */
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;

/* Outside the mutex, as giving back a large filter's pages takes long. */
static void forget(const char *name)
{
    int cause = errno;
    handle_forget(name);
    errno = cause;
}

static int clear_deadline(const char *name)
{
    struct deadline deadline;
    if (!deadline_of(name, &deadline))
        return 0;
    deadline.at_ms = 0;
    return deadline_store(&deadline) ? 0 : DEADLINE_FAILED;
}

/* A deadline that stays behind does no harm, as no later filter has its id. */
static int drop(const char *name)
{
    int code = evb_drop(settings.store, name);
    if (!code)
        (void)clear_deadline(name);
    return missing_if_bad_name(code);
}

static bool is_due(const char *name, struct deadline *deadline)
{
    return deadline_of(name, deadline) && deadline->at_ms <= calendar_ms();
}

static int expire(const struct deadline *deadline)
{
    struct handle *handle = NULL;
    int code = handle_acquire(deadline->name.text, &handle);
    bool same = !code && handle->id == deadline->id;
    handle_release(handle);
    if (same)
        code = drop(deadline->name.text);
    if (!code || code == EVB_NOT_FOUND)
        return clear_deadline(deadline->name.text);
    return code;
}

int expire_if_due(const char *name)
{
    struct deadline deadline;
    if (!is_due(name, &deadline))
        return 0;
    pthread_mutex_lock(&changing);
    bool due =
        is_due(name, &deadline) && deadline_reread(&deadline) && deadline.at_ms <= calendar_ms();
    int code = due ? expire(&deadline) : 0;
    pthread_mutex_unlock(&changing);
    if (due && !code)
        forget(name);
    return code;
}

void expire_all_due(void)
{
    struct deadline *due = NULL;
    size_t count = deadlines_due(&due);
    for (size_t i = 0; i < count; i++)
        (void)expire_if_due(due[i].name.text); /* its next user is told what is wrong */
    free(due);
}

int find_filter(const char *name, struct handle **handle)
{
    *handle = NULL;
    int code = expire_if_due(name);
    return code ? code : handle_acquire(name, handle);
}

int drop_filter(const char *name)
{
    (void)expire_if_due(name); /* a damaged one must still go */
    pthread_mutex_lock(&changing);
    int code = drop(name);
    pthread_mutex_unlock(&changing);
    if (!code)
        forget(name);
    return code;
}

int rename_filter(const char *old_name, const char *new_name, unsigned flags)
{
    int code = expire_if_due(old_name);
    if (code || (code = expire_if_due(new_name)))
        return code;
    struct deadline moved = {0};
    pthread_mutex_lock(&changing);
    code = evb_rename(settings.store, old_name, new_name, flags);
    bool renamed = !code && strcmp(old_name, new_name) != 0;
    if (renamed) {
        bool has_one = deadline_of(old_name, &moved) && deadline_reread(&moved);
        moved.name = name_of((evb_key){new_name, strlen(new_name)});
        if (!(code = clear_deadline(new_name)) && has_one)
            code = deadline_store(&moved) ? 0 : DEADLINE_FAILED;
        if (!code && deadline_of(old_name, &moved))
            (void)deadline_reread(&moved); /* which finds that it is no longer the old name's */
    }
    pthread_mutex_unlock(&changing);
    if (renamed) {
        forget(new_name);
        forget(old_name);
    }
    return code;
}

int64_t deadline_ms(const struct handle *handle)
{
    struct deadline deadline;
    return deadline_of(handle->name.text, &deadline) && deadline.id == handle->id ? deadline.at_ms
                                                                                  : 0;
}

int set_deadline(const struct handle *handle, int64_t at_ms)
{
    struct handle *present = NULL;
    pthread_mutex_lock(&changing);
    int code = handle_acquire(handle->name.text, &present);
    if (!code && present->id != handle->id)
        code = EVB_NOT_FOUND;
    handle_release(present);
    if (!code && !deadline_store(&(struct deadline){handle->name, handle->id, at_ms}))
        code = DEADLINE_FAILED;
    pthread_mutex_unlock(&changing);
    return code;
}
