#include "filters/deadlines.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "list.h"
#include "resp/buffer.h"
#include "settings.h"

struct known {
    struct deadline deadline;
    struct link others;
};

struct path {
    char text[PATH_MAX + 64];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *by_name;
static struct list all = EMPTY_LIST(all);
static atomic_bool any;
static int64_t earliest_ms; /* no deadline is before it */

int64_t calendar_ms(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct path folder(void)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/deadlines", evb_store_location(settings.store));
    return path;
}

static struct path file_of(uint64_t id, const char *suffix)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/deadlines/%016" PRIx64 "%s",
                   evb_store_location(settings.store), id, suffix);
    return path;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static bool remember(const struct deadline *deadline)
{
    pthread_mutex_lock(&mutex);
    struct known **node = tfind(deadline, &by_name, compare_names);
    struct known *known = node ? *node : NULL;
    if (known) {
        (void)tdelete(known, &by_name, compare_names);
        list_remove(&known->others);
    }
    if (deadline->at_ms && (known || (known = malloc(sizeof *known))))
        known->deadline = *deadline;
    bool kept = deadline->at_ms && known && tsearch(known, &by_name, compare_names);
    if (kept)
        list_append(&all, &known->others, known);
    else
        free(known);
    any = by_name != NULL;
    if (kept && deadline->at_ms < earliest_ms)
        earliest_ms = deadline->at_ms;
    pthread_mutex_unlock(&mutex);
    return kept || !deadline->at_ms;
}

static bool read_file(uint64_t id, struct deadline *deadline)
{
    char text[sizeof deadline->name + 32] = "";
    FILE *file = fopen(file_of(id, "").text, "re");
    if (!file)
        return false;
    bool whole = fgets(text, sizeof text, file) && strchr(text, '\n');
    (void)fclose(file);
    char *name = NULL;
    int64_t at_ms = strtoll(text, &name, 10);
    errno = EINVAL;
    if (!whole || at_ms <= 0 || *name++ != ' ')
        return false;
    *deadline = (struct deadline){name_of((evb_key){name, strcspn(name, "\n")}), id, at_ms};
    return true;
}

/* Of two for one name, at most one is the present filter's. */
static bool is_outdated(const struct deadline *deadline)
{
    struct deadline other;
    struct handle *handle = NULL;
    if (!deadline_of(deadline->name.text, &other) || handle_acquire(deadline->name.text, &handle))
        return false;
    bool outdated = handle->id != deadline->id;
    handle_release(handle);
    return outdated;
}

enum status deadlines_load(void)
{
    DIR *directory = opendir(folder().text);
    if (!directory)
        return errno == ENOENT ? STATUS_OK : fail("%s: %s", folder().text, strerror(errno));
    for (struct dirent *file; (file = readdir(directory));) {
        char *end = NULL;
        uint64_t id = strtoull(file->d_name, &end, 16);
        struct deadline deadline;
        if (!*end && !(read_file(id, &deadline) && (is_outdated(&deadline) || remember(&deadline))))
            say("warning: ignoring %s: %s", file_of(id, "").text, strerror(errno));
    }
    (void)closedir(directory);
    return STATUS_OK;
}

bool deadline_of(const char *name, struct deadline *deadline)
{
    if (!any)
        return false;
    pthread_mutex_lock(&mutex);
    struct known **node = tfind(name, &by_name, compare_names);
    if (node)
        *deadline = (*node)->deadline;
    pthread_mutex_unlock(&mutex);
    return node;
}

bool deadline_reread(struct deadline *deadline)
{
    struct deadline stored = {0};
    bool found = read_file(deadline->id, &stored);
    if (!found && errno != ENOENT && errno != EINVAL)
        return false; /* for now */
    deadline->at_ms = found && !compare_names(&stored, deadline) ? stored.at_ms : 0;
    return remember(deadline) && deadline->at_ms;
}

static bool sync_and_close(int fd, bool so_far)
{
    bool done = so_far && fd >= 0 && fsync(fd) == 0;
    int cause = errno;
    if (fd >= 0)
        (void)close(fd);
    errno = cause;
    return done;
}

static bool sync_folder(const char *path)
{
    return sync_and_close(open(path, O_RDONLY | O_CLOEXEC), true);
}

static bool write_file(const struct deadline *deadline)
{
    if (mkdir(folder().text, 0777) == 0 ? !sync_folder(evb_store_location(settings.store))
                                        : errno != EEXIST)
        return false;
    struct path draft = file_of(deadline->id, ".new");
    int fd = open(draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool written =
        fd >= 0 && dprintf(fd, "%" PRId64 " %s\n", deadline->at_ms, deadline->name.text) > 0;
    return sync_and_close(fd, written) && rename(draft.text, file_of(deadline->id, "").text) == 0;
}

/* If another process renamed the filter, its file may now hold a deadline for the new name. */
static bool delete_file(const struct deadline *deadline)
{
    struct deadline stored;
    if (read_file(deadline->id, &stored) && compare_names(&stored, deadline) != 0)
        return true;
    return unlink(file_of(deadline->id, "").text) == 0;
}

bool deadline_store(const struct deadline *deadline)
{
    struct deadline earlier;
    if (deadline_of(deadline->name.text, &earlier) && earlier.id != deadline->id)
        (void)delete_file(&earlier);
    if (!(deadline->at_ms ? write_file : delete_file)(deadline))
        return !deadline->at_ms && errno == ENOENT && remember(deadline);
    return remember(deadline) && sync_folder(folder().text);
}

size_t deadlines_due(struct deadline **due)
{
    struct buffer found = {0};
    int64_t now = calendar_ms();
    pthread_mutex_lock(&mutex);
    if (earliest_ms <= now) {
        earliest_ms = INT64_MAX;
        for (struct known *known = list_first(&all); known; known = list_next(&known->others)) {
            if (known->deadline.at_ms <= now)
                buffer_add(&found, &known->deadline, sizeof known->deadline);
            if (known->deadline.at_ms < earliest_ms)
                earliest_ms = known->deadline.at_ms;
        }
    }
    pthread_mutex_unlock(&mutex);
    *due = (struct deadline *)found.bytes;
    return found.end / sizeof **due;
}
