#include "input/source.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    SIGNATURE_BYTES = 15
};

static ssize_t fail_with(struct source *source, const char *what, const char *cause)
{
    if (!source->problem[0] && !source->stopped)
        (void)snprintf(source->problem, sizeof source->problem, "%s: %s", what, cause);
    return SOURCE_FAILED;
}

static ssize_t read_some(struct source *source, char *into, size_t room, uint64_t deadline_ms)
{
    struct pollfd waits[] = {{source->fd, POLLIN, 0}, {source->stop_fd, POLLIN, 0}};
    for (;;) {
        uint64_t now = deadline_ms ? now_ms() : 0;
        ssize_t size = poll(waits, 2,
                            !deadline_ms        ? -1
                            : now < deadline_ms ? (int)(deadline_ms - now)
                                                : 0);
        if (size == 0)
            return SOURCE_LATE;
        source->stopped = size > 0 && waits[1].revents;
        if (source->stopped)
            return SOURCE_FAILED;
        if (size > 0)
            size = read(source->fd, into, room);
        if (size >= 0) {
            source->bytes_read += (uint64_t)size;
            return size;
        }
        if (errno != EINTR && errno != EAGAIN)
            return fail_with(source, "cannot read", strerror(errno));
    }
}

static bool has_at(const char *text, size_t size, size_t at, const char *signature)
{
    size_t length = strlen(signature);
    return size >= at + length && memcmp(text + at, signature, length) == 0;
}

/* bzip2's signature is text, so the control character that follows its first checksum counts too.
 */
static bool is_compressed(const char *text, size_t size)
{
    if (has_at(text, size, 0, "BZh"))
        return has_at(text, size, 4, "\x17rE8P\x90") ||
               (has_at(text, size, 4, "1AY&SY") && size > 14 && (unsigned char)text[14] < '\t');
    return has_at(text, size, 0, "\x1f\x8b") ||
           has_at(text, size, 0,
                  "\xfd"
                  "7zXZ") ||
           has_at(text, size, 0, "\x28\xb5\x2f\xfd") ||
           (has_at(text, size, 1, "\x2a\x4d\x18") && (text[0] & 0xf0) == 0x50); /* from pzstd */
}

static ssize_t read_packed(void *context, const void **bytes)
{
    struct source *source = context;
    size_t held = source->packed_size;
    source->packed_size = 0;
    *bytes = source->packed;
    return held ? (ssize_t)held : read_some(source, source->packed, READ_BYTES, 0);
}

static ssize_t read_unpacked(struct source *source, char *into)
{
    const char *cause;
    ssize_t size = source->formats->unpack(source->unpacker, into, READ_BYTES, &cause);
    return size >= 0 ? size : fail_with(source, "the compressed input is cut or damaged", cause);
}

static ssize_t start_unpacking(struct source *source, char *text, size_t size)
{
    const char *cause = "out of memory";
    if (!(source->formats = load_formats(&cause)) || !(source->packed = malloc(READ_BYTES)) ||
        !(source->unpacker = source->formats->unpack_open(read_packed, source)))
        return fail_with(source, "cannot decompress", cause);
    memcpy(source->packed, text, size);
    source->packed_size = size;
    return read_unpacked(source, text);
}

/* Waits for a whole signature only while there is no whole record, so that no record is held up. */
static ssize_t read_first(struct source *source, char *into)
{
    size_t size = 0;
    for (ssize_t got = 1; got && size < SIGNATURE_BYTES && !memchr(into, '\n', size);) {
        if ((got = read_some(source, into + size, READ_BYTES - size, 0)) < 0)
            return got;
        size += (size_t)got;
        source->ended = !got;
    }
    source->is_plain = !is_compressed(into, size);
    return source->is_plain ? (ssize_t)size : start_unpacking(source, into, size);
}

ssize_t source_read(struct source *source, char *into, uint64_t deadline_ms)
{
    if (source->unpacker)
        return read_unpacked(source, into);
    if (source->ended) /* a terminal says so only once */
        return 0;
    return source->is_plain ? read_some(source, into, READ_BYTES, deadline_ms)
                            : read_first(source, into);
}

void source_close(struct source *source)
{
    if (source->unpacker)
        source->formats->unpack_close(source->unpacker);
    free(source->packed);
}
