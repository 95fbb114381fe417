/*
 * The server of release 1.1 keeps each deadline in a file of the store's folder `deadlines`, named
 * by the filter's id, that holds the time, a space and the filter's name.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "filters/handles.h"
#include "filters/lifetime.h"
#include "settings.h"

enum {
    ID_DIGITS = 16
};

struct folder {
    char path[PATH_MAX + sizeof "/deadlines"];
    int fd;
    bool in_mirror;
};

/* The later of this and the catalog's holds, as nothing tells which was set last. */
static int set_unless_earlier(const char *name, uint64_t id, uint64_t at_ms)
{
    bool set = false;
    int code = evb_set_deadline(settings.store, name, id, at_ms, EVB_IF_NO_DEADLINE, &set);
    if (!code && !set)
        code = evb_set_deadline(settings.store, name, id, at_ms, EVB_IF_LATER, NULL);
    return missing_if_bad_name(code);
}

/* `done` tells whether the file has no further use. */
static enum status take_file(const struct folder *folder, const char *file, bool *done)
{
    char text[EVB_MAX_NAME + 32] = "";
    int fd = openat(folder->fd, file, O_RDONLY | O_CLOEXEC);
    int cause = fd < 0 || read(fd, text, sizeof text - 1) < 0 ? errno : 0;
    if (fd >= 0)
        (void)close(fd);
    if (cause) /* it is gone if another server took it */
        return cause == ENOENT ? STATUS_OK : fail("%s/%s: %s", folder->path, file, strerror(cause));
    char *name = NULL;
    char *end = strchr(text, '\n');
    int64_t at_ms = strtoll(text, &name, 10);
    uint64_t id = strtoull(file, NULL, 16);
    if (!end || at_ms <= 0 || *name++ != ' ' || name > end || !id) {
        say("warning: deleting %s/%s, which an earlier server left and which holds no deadline "
            "(expiry time)",
            folder->path, file);
        *done = true;
        return STATUS_OK;
    }
    *end = '\0';
    int code = set_unless_earlier(name, id, (uint64_t)at_ms);
    *done = !code || code == EVB_NOT_FOUND;
    if (code == EVB_DAMAGED || code == EVB_NEWER_FORMAT || code == EVB_READ_ONLY)
        say("warning: cannot apply the expiry time that an earlier server left in %s/%s, and will "
            "try again at the next start: %s",
            folder->path, file, evb_last_error());
    else if (!*done)
        return fail("cannot take over the expiry time that an earlier server left in %s/%s: %s",
                    folder->path, file, evb_last_error());
    return STATUS_OK;
}

/* A file goes only after its deadline is committed, so a start that is killed can be repeated. */
static enum status take_and_delete(const struct folder *folder, const char *file)
{
    if (strspn(file, "0123456789abcdef") != ID_DIGITS)
        return STATUS_OK;
    bool draft = strcmp(file + ID_DIGITS, ".new") == 0; /* its EXPIRE was never answered */
    if (file[ID_DIGITS] && !draft)
        return STATUS_OK;
    bool done = draft || folder->in_mirror;
    enum status status = done ? STATUS_OK : take_file(folder, file, &done);
    if (!done || unlinkat(folder->fd, file, 0) == 0 || errno == ENOENT)
        return status;
    say("cannot delete %s/%s: %s", folder->path, file, strerror(errno));
    /* One that stays would bring its deadline back after a PERSIST. */
    return draft || folder->in_mirror ? STATUS_OK : STATUS_ERROR;
}

enum status take_over_deadlines(void)
{
    struct folder folder = {0};
    (void)snprintf(folder.path, sizeof folder.path, "%s/deadlines",
                   evb_store_location(settings.store));
    if (settings.read_only) {
        if (access(folder.path, F_OK) == 0)
            say("warning: the expiry times that an earlier server left in %s do not hold under "
                "--read-only, so those filters will not expire",
                folder.path);
        return STATUS_OK;
    }
    DIR *directory = opendir(folder.path);
    if (!directory)
        return errno == ENOENT ? STATUS_OK : fail("%s: %s", folder.path, strerror(errno));
    folder.fd = dirfd(directory);
    /* A catalog that cannot be read is met again for each file. */
    (void)evb_store_is_mirror(settings.store, &folder.in_mirror);
    if (folder.in_mirror)
        say("warning: discarding %s, which an earlier server left, as a mirror gets its filters' "
            "expiry times from its source",
            folder.path);
    enum status status = STATUS_OK;
    for (struct dirent *file; !status && (file = readdir(directory));)
        status = take_and_delete(&folder, file->d_name);
    /* Or a power cut could bring a file back. A disk that is read-only has nothing to sync. */
    if (!status && fsync(folder.fd) && errno != EROFS && errno != EINVAL)
        status = fail("cannot sync %s: %s", folder.path, strerror(errno));
    (void)closedir(directory);
    (void)rmdir(folder.path);
    return status;
}
