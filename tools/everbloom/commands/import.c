/* import: a filter from an export, or from another library's file. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands/capacity.h"
#include "commands/commands.h"
#include "common/units.h"
#include "input/source.h"

/* Returns a library code. */
static int import_fd(const struct request *request, const evb_key *keys, int fd)
{
    const char *name = request->operands[0];
    unsigned flags = given(request, OPT_REPLACE) ? EVB_REPLACE : 0;
    if (!request->from)
        return evb_import(request->store, name, fd, flags);
    evb_import_options options = EVB_IMPORT_INIT;
    options.from = request->from;
    options.error_rate = given(request, OPT_ERROR_RATE) ? request->sizing.error_rate : 0;
    options.keys = keys;
    options.key_count = request->key_count;
    return evb_import_from(request->store, name, fd, &options, flags);
}

static enum status status_of_import(int code)
{
    if (code == EVB_DAMAGED && strstr(evb_last_error(), "from the format"))
        return fail("%s; --from gives the format", evb_last_error());
    if (code == EVB_DAMAGED && strstr(evb_last_error(), "not an everbloom export"))
        return fail("%s; if it is another library's filter, give --from", evb_last_error());
    return status_of_naming(code);
}

/* A thread unpacks the input into one end of a pair of sockets, and the library reads the other. */
struct unpacking {
    struct source source;
    int library_end;
    int own_end;
    char bytes[READ_BYTES];
};

static bool send_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t sent = 0; size; bytes += sent, size -= (size_t)sent)
        if ((sent = send(fd, bytes, size, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

/*
 * An archive's checksum comes after all its data, so a bad one must not look like the end of the
 * input. A socket that is closed with a byte unread makes its peer's read fail instead.
 */
static void *unpack_all(void *context)
{
    struct unpacking *unpacking = context;
    ssize_t size;
    do
        size = source_read(&unpacking->source, unpacking->bytes, 0);
    while (size > 0 && send_all(unpacking->own_end, unpacking->bytes, (size_t)size));
    if (size)
        (void)send_all(unpacking->library_end, "", 1);
    (void)close(unpacking->own_end);
    return NULL;
}

static enum status import_unpacked(const struct request *request, const evb_key *keys, int fd)
{
    static struct unpacking unpacking;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail("cannot make a pair of sockets: %s", strerror(errno));
    unpacking.library_end = ends[0];
    unpacking.own_end = ends[1];
    unpacking.source = (struct source){.fd = fd, .stop_fd = ends[1], .is_filter = true};
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, unpack_all, &unpacking);
    int code = cause ? 0 : import_fd(request, keys, ends[0]);
    (void)shutdown(ends[0], SHUT_RDWR); /* stops the thread, if the library did not read it all */
    (void)(cause ? close(ends[1]) : pthread_join(thread, NULL));
    (void)close(ends[0]);
    source_close(&unpacking.source);
    if (cause)
        return fail("cannot start a thread: %s", strerror(cause));
    const char *path = request->operands[1];
    if (unpacking.source.problem[0] && (code == EVB_IO || code == EVB_DAMAGED))
        return fail("%s: %s", strcmp(path, "-") == 0 ? "standard input" : path,
                    unpacking.source.problem);
    return status_of_import(code);
}

/* The library gets a plain file itself, to check the sizes in its header against its length. */
static enum status import_file(const struct request *request, int fd)
{
    evb_key *keys = calloc(request->key_count + 1, sizeof *keys);
    if (!keys)
        return fail("out of memory");
    for (size_t i = 0; i < request->key_count; i++)
        keys[i] = (evb_key){request->keys[i], strlen(request->keys[i])};
    enum status status = filter_may_be_packed(fd) ? import_unpacked(request, keys, fd)
                                                  : status_of_import(import_fd(request, keys, fd));
    free(keys);
    return status;
}

static void report_old_part(const struct request *request, const evb_info *info)
{
    say("filter '%s' has about %s from %s, with a measured error rate of %.2g; new keys will add "
        "at most %g to that rate",
        info->name, counted(info->old_part_count, "key").text, info->imported_from,
        info->old_part_error_rate, info->error_rate);
    if (info->old_part_two_hashes)
        say("note: the old library had two ways to hash keys and the file does not say which it "
            "used, so everbloom tries both, which doubles the imported filter's error rate");
    if (old_part_overfull(info))
        warn_of_old_part(info);
    if (!request->key_count)
        say("note: if the old program encoded its keys differently from how you give them here, "
            "none of them will be found. Try one that you know was added: everbloom check NAME "
            "--key KEY");
}

enum status run_import(const struct request *request)
{
    const char *name = request->operands[0];
    const char *path = request->operands[1];
    if (request->sizing.error_rate == 0) /* the library would take it for "not given" */
        return fail("the error rate must be at least %g and below 1, not 0", EVB_MIN_ERROR_RATE);
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail("cannot read %s: %s", path, strerror(errno));
    evb_info *old = given(request, OPT_REPLACE) ? peek_filter(request->store, name) : NULL;
    enum status status = import_file(request, fd);
    (void)close(fd);
    if (!status)
        warn_of_eviction(request->store);
    evb_info *next = !status && (old || request->from) ? peek_filter(request->store, name) : NULL;
    if (request->from && next && next->imported_from)
        report_old_part(request, next);
    warn_of_replacement(name, old, next);
    evb_info_free(old);
    evb_info_free(next);
    return status;
}
