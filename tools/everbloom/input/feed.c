#include "input/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/crew.h"
#include "common/stop.h"

enum {
    SLOTS = 4
};

struct feed {
    const struct request *request;
    enum feed_use use;
    bool has_thread; /* or else whoever wants a batch reads it */
    pthread_t thread;
    size_t slot_count;

    /* Whoever reads has these. */
    size_t next_key;
    size_t next_input;
    struct {
        struct reader *reader; /* NULL between files */
        const char *path;
        int fd;
        bool is_watched;
        struct stat at_first;
    } file;
    struct layout first_layout;
    bool has_keys;
    bool has_bad_records;
    char error[PATH_MAX + sizeof(struct findings)];

    /* The crew's lock guards these. */
    uint64_t filled; /* batch N lives in slot N % slot_count */
    uint64_t taken;
    uint64_t released;
    bool ended;
    bool abandoned;

    struct batch slots[];
};

/* The operands after the filter's name, or else standard input. */
static size_t input_count(const struct request *request)
{
    return request->key_count ? 0 : request->operand_count > 1 ? request->operand_count - 1 : 1;
}

/* NULL for standard input. */
static const char *input_path(const struct request *request, size_t index)
{
    const char *path = request->operand_count > 1 ? request->operands[index + 1] : "-";
    return strcmp(path, "-") == 0 ? NULL : path;
}

static const char *input_name(const char *path)
{
    return path ? path : "standard input";
}

enum status check_inputs(const struct request *request, bool prints, uint64_t *bytes)
{
    if (request->key_count && request->operand_count > 1)
        return fail("give keys with --key or in files, not both ('%s')", request->operands[1]);
    struct stat output;
    bool to_file = prints && fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
    bool all_files = true;
    *bytes = 0;
    for (size_t i = 0; i < input_count(request); i++) {
        const char *path = input_path(request, i);
        struct stat file;
        if (path ? stat(path, &file) != 0 || eaccess(path, R_OK) != 0
                 : fstat(STDIN_FILENO, &file) != 0)
            return fail("cannot read %s: %s%s", input_name(path), strerror(errno),
                        errno == ENOENT ? " (a key is given with --key)" : "");
        if (S_ISDIR(file.st_mode))
            return fail("cannot read %s: it is a directory", input_name(path));
        if (to_file && file.st_dev == output.st_dev && file.st_ino == output.st_ino)
            return fail("%s is both the input and the output", input_name(path));
        all_files &= S_ISREG(file.st_mode);
        *bytes = all_files ? *bytes + (uint64_t)file.st_size : 0;
    }
    return STATUS_OK;
}

static bool take_arguments(struct feed *feed, struct batch *batch)
{
    const struct request *request = feed->request;
    char *at = batch->bytes;
    for (batch->count = 0; feed->next_key < request->key_count && batch->count < BATCH_KEYS;
         feed->next_key++) {
        const char *key = request->keys[feed->next_key];
        size_t size = strlen(key);
        if (size > MAX_KEY) {
            (void)snprintf(feed->error, sizeof feed->error, "a --key is longer than 1 MiB");
            return false;
        }
        if (size >= (size_t)(batch->bytes + BATCH_BYTES - at))
            break;
        memcpy(at, key, size + 1);
        at[size] = request->format.nul_ends ? '\0' : '\n';
        batch->keys[batch->count] = (evb_key){at, size};
        batch->records[batch->count++] = (struct iovec){at, size + 1};
        at += size + 1;
    }
    return batch->count;
}

/* The output has one header, the first file's. */
static void keep_first_header(struct feed *feed, const char *name, struct layout layout,
                              struct batch *batch)
{
    const struct layout first = feed->first_layout;
    if (!first.cells) {
        feed->first_layout = layout;
        return;
    }
    batch->header.iov_len = 0;
    if (feed->use == FEED_PRINTED &&
        (layout.delimiter != first.delimiter || layout.cells != first.cells ||
         memcmp(layout.columns, first.columns, sizeof first.columns) != 0))
        say("warning: %s has other columns than the first file, so its rows do not fit the "
            "header that was printed",
            name);
}

/* A file that is cut or rewritten under the reader ends early, and with no error. */
static void require_unchanged(struct feed *feed, const char *name, int fd,
                              const struct stat *before)
{
    struct stat now;
    if (fstat(fd, &now) != 0 || now.st_size != before->st_size ||
        now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        (void)snprintf(feed->error, sizeof feed->error,
                       "%s changed while it was read; try again once it is complete", name);
}

static void open_file(struct feed *feed, const char *path)
{
    /* A blocking open of a FIFO would wait for a writer where no stop can reach it. */
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : STDIN_FILENO;
    feed->file.reader = fd < 0 ? NULL : reader_open(fd, stop_fd(), &feed->request->format);
    if (!feed->file.reader) {
        (void)snprintf(feed->error, sizeof feed->error, "cannot read %s: %s", input_name(path),
                       strerror(errno));
        if (path && fd >= 0)
            (void)close(fd);
        return;
    }
    feed->file.path = path;
    feed->file.fd = fd;
    feed->file.is_watched = feed->use == FEED_WHOLE && fstat(fd, &feed->file.at_first) == 0 &&
                            S_ISREG(feed->file.at_first.st_mode);
    (void)posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
}

static void close_file(struct feed *feed)
{
    const char *name = input_name(feed->file.path);
    const struct findings *found = reader_findings(feed->file.reader);
    report_findings(name, &feed->request->format, found);
    feed->has_keys |= found->keys != 0;
    feed->has_bad_records |= found->bad.count != 0;
    if (found->error[0])
        (void)snprintf(feed->error, sizeof feed->error, "%s: %s", name, found->error);
    if (feed->file.is_watched)
        require_unchanged(feed, name, feed->file.fd, &feed->file.at_first);
    reader_close(feed->file.reader);
    feed->file.reader = NULL;
    if (feed->file.path)
        (void)close(feed->file.fd);
}

/* False once the input has ended. */
static bool fill(struct feed *feed, struct batch *batch)
{
    if (feed->request->key_count)
        return take_arguments(feed, batch);
    for (;;) {
        struct reader *reader = feed->file.reader;
        if (reader && reader_next(reader, batch) == READ_BATCH) {
            if (batch->header.iov_len)
                keep_first_header(feed, input_name(feed->file.path),
                                  reader_findings(reader)->layout, batch);
            return true;
        }
        if (reader)
            close_file(feed);
        if (feed->next_input == input_count(feed->request) || feed->error[0] || stop_wait(0))
            break;
        open_file(feed, input_path(feed->request, feed->next_input++));
    }
    if (feed->use == FEED_WHOLE && feed->has_bad_records && !feed->has_keys && !feed->error[0] &&
        !stop_wait(0))
        (void)snprintf(
            feed->error, sizeof feed->error,
            "no key is left after the bad records were skipped; check the input and its options");
    return false;
}

static struct batch *slot_of(struct feed *feed, uint64_t number)
{
    return &feed->slots[number % feed->slot_count];
}

/* This and the next two are called with the lock. */
static void fill_next_slot(struct feed *feed)
{
    crew_unlock();
    bool filled = fill(feed, slot_of(feed, feed->filled));
    crew_lock();
    feed->filled += filled;
    feed->ended = !filled;
    crew_notify();
}

/* Only the last batch can be borrowed, so long records take the memory of one. */
static bool has_free_slot(struct feed *feed)
{
    uint64_t in_use = feed->filled - feed->released;
    return !in_use || (in_use < feed->slot_count && !slot_of(feed, feed->filled - 1)->is_borrowed);
}

static void await_batch(struct feed *feed, uint64_t timeout_ms)
{
    uint64_t deadline_ms = now_ms() + timeout_ms;
    while (feed->taken == feed->filled && !feed->ended)
        if (!feed->has_thread)
            fill_next_slot(feed);
        else if (!crew_help(deadline_ms))
            break;
}

static void *read_all(void *context)
{
    struct feed *feed = context;
    crew_lock();
    crew_join();
    while (!feed->ended && !feed->abandoned)
        if (has_free_slot(feed))
            fill_next_slot(feed);
        else
            (void)crew_help(0);
    crew_leave();
    crew_unlock();
    return NULL;
}

static bool may_have_to_wait(const struct request *request)
{
    for (size_t i = 0; i < input_count(request); i++) {
        const char *path = input_path(request, i);
        struct stat file;
        if ((path ? stat(path, &file) : fstat(STDIN_FILENO, &file)) != 0 || !S_ISREG(file.st_mode))
            return true;
    }
    return false;
}

/* Where one thread may work, a second still waits for a pipe. With one slot, the two take turns. */
struct feed *feed_start(const struct request *request, enum feed_use use)
{
    if (stop_on_signals())
        return NULL;
    size_t slot_count = crew_size() > 1 ? SLOTS : 1;
    struct feed *feed = calloc(1, sizeof *feed + slot_count * sizeof *feed->slots);
    int cause = ENOMEM;
    if (feed) {
        feed->request = request;
        feed->use = use;
        feed->slot_count = slot_count;
        feed->has_thread = crew_size() > 1 || may_have_to_wait(request);
        cause = feed->has_thread ? pthread_create(&feed->thread, NULL, read_all, feed) : 0;
    }
    if (!cause)
        return feed;
    say("cannot start reading: %s", strerror(cause));
    free(feed);
    return NULL;
}

bool feed_fails_at_once(struct feed *feed, uint64_t timeout_ms)
{
    crew_lock();
    await_batch(feed, timeout_ms);
    bool fails = feed->ended && !feed->filled && feed->error[0];
    crew_unlock();
    return fails;
}

bool feed_next(struct feed *feed, uint64_t timeout_ms, const struct batch **batch)
{
    crew_lock();
    /* Waking the reader costs microseconds, so it is woken for several slots at a time. */
    if (feed->released < feed->taken)
        (feed->filled - feed->taken <= feed->slot_count / 2 ? crew_notify : crew_notify_awake)();
    feed->released = feed->taken;
    await_batch(feed, timeout_ms);
    *batch = feed->taken < feed->filled ? slot_of(feed, feed->taken++) : NULL;
    bool more = *batch || !feed->ended;
    crew_unlock();
    return more;
}

enum status feed_finish(struct feed *feed)
{
    crew_lock();
    feed->abandoned = true;
    crew_notify();
    crew_unlock();
    stop_ask();
    if (feed->has_thread)
        pthread_join(feed->thread, NULL);
    if (feed->file.reader)
        close_file(feed);
    enum status status = feed->error[0] ? fail("%s", feed->error) : STATUS_OK;
    free(feed);
    return status;
}
