#include "input/source.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    SIGNATURE_BYTES = 16, /* also for refuse_foreign_file() */
    BLOCK_REFILLS = 4     /* enough for bzip2, which gives nothing until it has a whole block */
};

static ssize_t fail_with(struct source *source, const char *what, const char *cause)
{
    (void)snprintf(source->problem, sizeof source->problem, "%s%s", what, cause);
    return SOURCE_FAILED;
}

static ssize_t read_some(struct source *source, char *into, size_t room, uint64_t deadline_ms)
{
    if (source->ended) /* a terminal says so only once */
        return 0;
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
            source->ended = !size;
            return size;
        }
        if (errno != EINTR && errno != EAGAIN)
            return fail_with(source, "cannot read: ", strerror(errno));
    }
}

static bool has_at(const char *text, size_t size, size_t at, const char *signature)
{
    size_t length = strlen(signature);
    return size >= at + length && memcmp(text + at, signature, length) == 0;
}

static bool starts_as_bzip2(const char *text, size_t size)
{
    return has_at(text, size, 0, "BZh") && has_at(text, size, 4, "1AY&SY");
}

/*
 * Its file starts with an error rate, whose low bytes can be any signature, and a small 64-bit
 * count. No compressed file goes on like that, and no other filter can start like one.
 */
static bool starts_as_pybloom(const char *text, size_t size)
{
    return size >= 16 && (text[7] & 0xfc) == 0x3c && memcmp(text + 9, "\0\0\0\0\0\0", 7) == 0;
}

static enum packing packing_of(const char *text, size_t size, bool is_filter)
{
    if (is_filter && starts_as_pybloom(text, size))
        return NOT_PACKED;
    if (has_at(text, size, 0, "\x1f\x8b"))
        return PACKED_GZIP;
    if (has_at(text, size, 0, "\3757zXZ"))
        return PACKED_XZ;
    if (has_at(text, size, 0, "\x28\xb5\x2f\xfd") ||
        (has_at(text, size, 1, "\x2a\x4d\x18") && (text[0] & 0xf0) == 0x50)) /* a skippable frame */
        return PACKED_ZSTD;
    /* bzip2's signature is text, so the control character after its first checksum counts too. */
    if ((starts_as_bzip2(text, size) && size > 14 && (unsigned char)text[14] < '\t') ||
        (has_at(text, size, 0, "BZh") && has_at(text, size, 4, "\x17rE8P\x90")))
        return PACKED_BZIP2;
    return NOT_PACKED;
}

/* Reads what the first `depth` layers give. It waits only if they have nothing in hand. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each layer. */
static ssize_t read_layers(struct source *source, size_t depth, char *into, size_t room,
                           uint64_t deadline_ms)
{
    if (!depth)
        return read_some(source, into, room, deadline_ms);
    struct layer *layer = &source->layers[depth - 1];
    struct flow *flow = &layer->flow;
    flow->out = into;
    flow->room = room;
    for (unsigned refills = 0;; refills++) {
        if (!layer->problem)
            layer->problem = source->formats->unpack(layer->unpacker, flow);
        if (flow->room < room)
            return (ssize_t)(room - flow->room);
        if (layer->problem)
            return fail_with(source, layer->problem, "");
        if (flow->ended)
            return 0;
        if (refills >= BLOCK_REFILLS && deadline_ms && now_ms() >= deadline_ms)
            return SOURCE_LATE; /* padding unpacks to nothing, however long it is */
        ssize_t size = read_layers(source, depth - 1, layer->packed, READ_BYTES, deadline_ms);
        if (size < 0)
            return size;
        flow->in = layer->packed;
        flow->in_size = (size_t)size;
        flow->ended = !size;
    }
}

/* Waits for a whole signature only while there is no whole record, so that no record is held up. */
static ssize_t read_signature(struct source *source, char *into)
{
    size_t size = 0;
    ssize_t got;
    do {
        if ((got = read_layers(source, source->depth, into + size, READ_BYTES - size, 0)) < 0)
            return got;
        size += (size_t)got;
    } while (got && size < SIGNATURE_BYTES &&
             (source->is_filter || !memchr(into, '\n', size) || starts_as_bzip2(into, size)));
    return (ssize_t)size;
}

/* Returns NULL, or why it failed. */
static const char *add_layer(struct source *source, enum packing packing, const char *start,
                             size_t size)
{
    const char *cause = "out of memory";
    if (source->depth == MAX_LAYERS)
        return "it was compressed more than four times over";
    struct layer *layer = &source->layers[source->depth++];
    if (!(source->formats = load_formats(&cause)) || !(layer->packed = malloc(READ_BYTES)) ||
        !(layer->unpacker = source->formats->unpack_open(packing)))
        return cause;
    layer->flow = (struct flow){.in = memcpy(layer->packed, start, size), .in_size = size};
    return NULL;
}

ssize_t source_read(struct source *source, char *into, uint64_t deadline_ms)
{
    while (!source->is_plain) {
        ssize_t size = read_signature(source, into);
        enum packing packing =
            size > 0 ? packing_of(into, (size_t)size, source->is_filter) : NOT_PACKED;
        source->is_plain = !packing;
        if (!packing)
            return size;
        const char *cause = add_layer(source, packing, into, (size_t)size);
        if (cause)
            return fail_with(source, "cannot decompress: ", cause);
    }
    return read_layers(source, source->depth, into, READ_BYTES, deadline_ms);
}

bool filter_may_be_packed(int fd)
{
    char start[SIGNATURE_BYTES];
    off_t at = lseek(fd, 0, SEEK_CUR);
    ssize_t size = at < 0 ? 0 : pread(fd, start, sizeof start, at);
    return at < 0 || (size > 0 && packing_of(start, (size_t)size, true));
}

void source_close(struct source *source)
{
    for (struct layer *layer = source->layers; layer < source->layers + source->depth; layer++) {
        if (layer->unpacker)
            source->formats->unpack_close(layer->unpacker);
        free(layer->packed);
    }
}
