/* The commands that move filters between names, files and stores. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/capacity.h"
#include "commands/commands.h"
#include "commands/version.h"
#include "common/stop.h"
#include "common/units.h"

static int create_like(evb_store *store, const evb_info *model, struct filter *filter)
{
    evb_options options = {sizeof options,    model->kind,   model->flags, model->capacity,
                           model->error_rate, model->ttl_ms, model->seed};
    return evb_create(store, filter->name, &options, 0, &filter->handle);
}

static enum status merge_into(const struct request *request, const evb_info *model,
                              evb_filter *const *sources, size_t count)
{
    struct filter dest = {.name = request->operands[0]};
    bool made = false;
    int code = evb_open(request->store, dest.name, 0, &dest.handle);
    if (code == EVB_NOT_FOUND) {
        code = create_like(request->store, model, &dest);
        made = !code;
        if (code == EVB_EXISTS)
            code = evb_open(request->store, dest.name, 0, &dest.handle);
    }
    if (status_of(code) || adopt_filter(request, &dest))
        return STATUS_ERROR;
    enum status status = status_of(evb_merge(dest.handle, sources, count));
    uint64_t keys = 0;
    if (!status)
        (void)warn_if_over_capacity(&dest, EVB_READ_BITS);
    else if (made && evb_count(dest.handle, &keys, NULL) == 0 && keys == 0)
        (void)status_of(evb_drop(request->store, dest.name)); /* it would answer "absent" */
    return close_filter(&dest, status);
}

enum status run_merge(const struct request *request)
{
    size_t count = request->operand_count - 1;
    struct filter *sources = calloc(count, sizeof *sources);
    evb_filter **handles = calloc(count, sizeof(evb_filter *));
    enum status status = sources && handles ? STATUS_OK : fail("out of memory");
    size_t opened = 0;
    for (; !status && opened < count; opened++) {
        status = open_filter(request, request->operands[opened + 1], EVB_OPEN_READ_ONLY,
                             &sources[opened]);
        handles[opened] = sources[opened].handle;
        if (!status && sources[opened].info->kind == EVB_STATIC) /* before DEST is made like it */
            status = fail("cannot merge filter '%s': it is static; give all the lists to one "
                          "'everbloom build' instead",
                          sources[opened].name);
        else if (!status && sources[opened].info->kind != EVB_FIXED)
            status =
                fail("cannot merge filter '%s': it is %s, and only fixed filters can be merged",
                     sources[opened].name, evb_kind_name(sources[opened].info->kind));
    }
    if (!status)
        status = merge_into(request, sources[0].info, handles, count);
    while (opened)
        status = close_filter(&sources[--opened], status);
    free((void *)handles);
    free(sources);
    return status;
}

static bool is_terminal(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISCHR(file.st_mode))
        return false;
    int fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    bool terminal = fd >= 0 && isatty(fd);
    if (fd >= 0)
        (void)close(fd);
    return terminal;
}

static enum status export_to(evb_filter *filter, const char *path)
{
    bool is_output = strcmp(path, "-") == 0;
    if (is_output ? isatty(STDOUT_FILENO) : is_terminal(path))
        return fail("an export is binary: send it to a file or a pipe, not a terminal");
    return status_of(is_output ? evb_export(filter, STDOUT_FILENO)
                               : evb_export_file(filter, path, unlink_on_signals));
}

enum status run_export(const struct request *request)
{
    struct filter filter;
    if (open_filter(request, request->operands[0], 0, &filter))
        return STATUS_ERROR;
    enum status status = export_to(filter.handle, request->operands[1]);
    if (!status)
        warn_of_export_version(filter.info);
    return close_filter(&filter, status);
}

/* A full disk or a busy copy may pass, but stores that do not go together never will. */
static bool is_final(int code)
{
    return code == EVB_MISMATCH || code == EVB_INVALID || code == EVB_UNSUPPORTED;
}

static int end_listing(void *context, const char *name, const evb_info *info, const char *problem)
{
    (void)context, (void)name, (void)info, (void)problem;
    return -1;
}

static enum status mirror_once(evb_store *store, const char *directory)
{
    uint64_t bytes;
    if (status_of(evb_mirror(store, directory, &bytes)))
        return STATUS_ERROR;
    /* No error: a restore at the first boot may find an empty directory. */
    if (!bytes && evb_list(store, end_listing, NULL) == 0)
        say("warning: %s has no filters, so none was copied", evb_store_location(store));
    else
        say("%s is up to date: %s written", directory, readable_bytes(bytes).text);
    return STATUS_OK;
}

/* No pass follows this one, so it gives a rival pass a few seconds to leave the copy. */
static int mirror_last(evb_store *store, const char *directory)
{
    enum {
        RETRIES = 50,
        PAUSE_US = 100000
    };
    int code = evb_mirror(store, directory, NULL);
    for (int retry = 0; code == EVB_BUSY && retry < RETRIES; retry++) {
        (void)usleep(PAUSE_US);
        code = evb_mirror(store, directory, NULL);
    }
    return code;
}

static bool is_held_up(int code)
{
    return code == EVB_BUSY || code == EVB_TIMEOUT;
}

/* A wait is reported when it begins and ends, not at every pass. */
static enum status report_pass(int code, int previous, bool last, const char *directory)
{
    if (code == EVB_NOT_FOUND || (is_held_up(code) && !last)) {
        if (code != previous)
            say("%s; waiting for it", evb_last_error());
        return STATUS_OK;
    }
    if (!code && is_held_up(previous))
        say("%s is up to date again", directory);
    return status_of(code);
}

static enum status mirror_until_stopped(const struct request *request, const char *directory,
                                        struct version_watch *watch)
{
    if (stop_on_signals())
        return STATUS_ERROR;
    int previous = 0;
    /* One more pass follows the signal: at shutdown it is what saves a store on tmpfs. */
    for (bool last = false;; last = stop_wait(request->every_ms)) {
        int code = last ? mirror_last(request->store, directory)
                        : evb_mirror(request->store, directory, NULL);
        enum status status = report_pass(code, previous, last, directory);
        previous = code;
        warn_if_version_rose(watch);
        if (last || is_final(code)) {
            stop_forget();
            return status;
        }
    }
}

enum status run_mirror(const struct request *request)
{
    const char *directory = request->operands[0];
    if (strstr(directory, "://"))
        return fail("mirror copies to a directory; for a Redis store use export and import");
    evb_store *copy = NULL;
    (void)evb_store_open(directory, EVB_OPEN_READ_ONLY, &copy); /* the pass reports a bad path */
    struct version_watch watch = watch_version(copy, NULL);
    enum status status = request->every_ms ? mirror_until_stopped(request, directory, &watch)
                                           : mirror_once(request->store, directory);
    warn_if_version_rose(&watch);
    evb_store_close(copy);
    return status;
}
