#include "local/handle/presence.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "format/header.h"

enum {
    MOST_ALONE = 32
};

/* This process's writing handles on one store. Their descriptors keep its inode number in use. */
struct writers {
    struct writers *next;
    dev_t device;
    ino_t inode;
    bool inherited; /* a child may close its parent's descriptors, so its new handles keep out */
    unsigned alone;
    size_t in_crowd;
    int crowd_fd;
    int sync_fd;
    bool wants_sync;
    _Atomic uint64_t shown_at; /* the moment, or 0 while the crowd has no lock */
};

/* No message is set under it, for the reason that lock.c gives. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct writers *stores;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool ready;
static _Atomic uint64_t crowds_shown;

static void enter(void)
{
    pthread_mutex_lock(&mutex);
}

static void leave(void)
{
    pthread_mutex_unlock(&mutex);
}

static void start_child(void)
{
    for (struct writers *writers = stores; writers; writers = writers->next)
        writers->inherited = true;
    leave();
}

static void set_up(void)
{
    ready = pthread_atfork(enter, leave, start_child) == 0;
}

/* With the mutex held if it succeeds. `*link` is where that store is in the list, or its end. */
static int enter_store(const char *directory, struct file *file, struct stat *status,
                       struct writers ***link)
{
    pthread_once(&once, set_up);
    file->fd = -1;
    int code = ready ? sys_open(file, path_in(directory, NULL), O_RDONLY) : fail_memory();
    if (code || (code = sys_stat_file(file, status))) {
        sys_close(&file->fd);
        return code;
    }
    enter();
    *link = &stores;
    while (**link && ((**link)->inherited || (**link)->device != status->st_dev ||
                      (**link)->inode != status->st_ino))
        *link = &(**link)->next;
    return 0;
}

/* Takes the descriptor if it needs it. False, with errno, if there is no second one. */
static bool join_crowd(struct writers *writers, struct file *directory)
{
    if (!writers->in_crowd) {
        struct file for_sync;
        if (sys_open_quietly(&for_sync, directory->path, O_RDONLY))
            return false;
        writers->sync_fd = for_sync.fd;
        writers->crowd_fd = directory->fd;
        writers->shown_at = 0;
        writers->wants_sync = false;
        directory->fd = -1;
    }
    writers->in_crowd++;
    return true;
}

int presence_open(struct presence *presence, const char *directory, bool syncs)
{
    struct file file;
    struct stat status;
    struct writers **link = NULL;
    *presence = (struct presence){.own_fd = -1};
    int code = enter_store(directory, &file, &status, &link);
    if (code)
        return code;
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct writers){.device = status.st_dev, .inode = status.st_ino};
    struct writers *writers = *link;
    if (writers && writers->alone < MOST_ALONE) {
        writers->alone++;
        *presence = (struct presence){writers, file.fd};
        file.fd = -1;
    } else if (writers && join_crowd(writers, &file)) {
        presence->writers = writers;
        writers->wants_sync |= syncs;
    }
    leave();
    sys_close(&file.fd);
    return presence->writers ? 0 : fail_errno("cannot open %s", directory);
}

static bool in_crowd(const struct presence *presence)
{
    return presence->writers && presence->own_fd < 0;
}

uint64_t presence_moment(void)
{
    return crowds_shown;
}

bool presence_shown_since(const struct presence *presence, uint64_t moment)
{
    uint64_t shown_at = in_crowd(presence) ? presence->writers->shown_at : 0;
    return shown_at && shown_at <= moment;
}

int presence_show(const struct presence *presence, uint64_t id)
{
    if (!in_crowd(presence))
        return sys_hold_byte(presence->own_fd, id, true);
    struct writers *writers = presence->writers;
    if (writers->shown_at)
        return 0;
    int code = sys_hold_bytes(writers->crowd_fd, 1, MAX_ID);
    if (!code)
        writers->shown_at = ++crowds_shown;
    return code;
}

void presence_hide(const struct presence *presence, uint64_t id)
{
    if (presence->own_fd >= 0)
        (void)sys_hold_byte(presence->own_fd, id, false);
}

int presence_close(struct presence *presence)
{
    struct writers *writers = presence->writers;
    int sync_fd = -1;
    if (!writers)
        return -1;
    enter();
    if (!in_crowd(presence)) {
        writers->alone--;
    } else if (--writers->in_crowd == 0) {
        sys_close(&writers->crowd_fd);
        sync_fd = writers->sync_fd;
        if (!writers->wants_sync)
            sys_close(&sync_fd);
    }
    if (!writers->alone && !writers->in_crowd) {
        struct writers **link = &stores;
        while (*link != writers)
            link = &(*link)->next;
        *link = writers->next;
        free(writers);
    }
    leave();
    sys_close(&presence->own_fd);
    presence->writers = NULL;
    return sync_fd;
}

int open_for_sync(const char *directory, struct file *file)
{
    struct stat status;
    struct writers **link = NULL;
    int code = enter_store(directory, file, &status, &link);
    if (code)
        return code;
    bool done = !*link || !(*link)->in_crowd || dup3((*link)->sync_fd, file->fd, O_CLOEXEC) >= 0;
    leave();
    return done ? 0 : fail_errno("cannot open %s", directory);
}
