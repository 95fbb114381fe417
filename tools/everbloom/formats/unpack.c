/* Decompression. */
#include <archive.h>
#include <stdlib.h>

#include "formats/parts.h"

struct unpacker {
    struct archive *archive;
    packed_fn *read_packed;
    void *context;
    int64_t packed_bytes;
    bool started;
};

static la_ssize_t read_packed(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    struct unpacker *unpacker = context;
    ssize_t size = unpacker->read_packed(unpacker->context, bytes);
    unpacker->packed_bytes += size > 0 ? size : 0;
    return size;
}

struct unpacker *unpack_open(packed_fn *read_some, void *context)
{
    struct unpacker *unpacker = malloc(sizeof *unpacker);
    struct archive *archive = unpacker ? archive_read_new() : NULL;
    if (!archive) {
        free(unpacker);
        return NULL;
    }
    (void)archive_read_support_filter_gzip(archive);
    (void)archive_read_support_filter_zstd(archive);
    (void)archive_read_support_filter_xz(archive);
    (void)archive_read_support_filter_bzip2(archive);
    (void)archive_read_support_format_raw(archive);
    (void)archive_read_support_format_empty(archive);
    *unpacker = (struct unpacker){.archive = archive, .read_packed = read_some, .context = context};
    return unpacker;
}

void unpack_close(struct unpacker *unpacker)
{
    (void)archive_read_free(unpacker->archive);
    free(unpacker);
}

static ssize_t fail_with(const char *cause, const char **problem)
{
    *problem = cause ? cause : "it ends too early";
    return -1;
}

ssize_t unpack(struct unpacker *unpacker, char *into, size_t room, const char **problem)
{
    struct archive *archive = unpacker->archive;
    int code = ARCHIVE_OK;
    if (!unpacker->started) {
        unpacker->started = true;
        struct archive_entry *entry;
        code = archive_read_open(archive, unpacker, NULL, read_packed, NULL);
        if (code == ARCHIVE_OK && archive_filter_count(archive) < 2)
            return fail_with("its header is not whole", problem);
        if (code == ARCHIVE_OK)
            code = archive_read_next_header(archive, &entry);
    }
    ssize_t size = code == ARCHIVE_OK    ? archive_read_data(archive, into, room)
                   : code == ARCHIVE_EOF ? 0
                                         : -1;
    if (size)
        return size > 0 ? size : fail_with(archive_error_string(archive), problem);
    /* Where several files were joined, libarchive stops quietly at one with a cut header. */
    const void *more;
    if (archive_filter_bytes(archive, -1) < unpacker->packed_bytes ||
        read_packed(archive, unpacker, &more) != 0)
        return fail_with("other bytes follow its end", problem);
    return 0;
}
