#include "format/export_format.h"

#include <string.h>

#include "base/error.h"
#include "base/sys.h"
#include "foreign/formats.h"
#include "format/versions.h"

static const char MAGIC[8] = {'E', 'V', 'B', 'E', 'X', 'P', 'R', 'T'};

static void start(struct export_stream *stream, int fd)
{
    stream->fd = fd;
    XXH3_INITSTATE(&stream->sum);
    XXH3_64bits_reset(&stream->sum);
}

int export_write(struct export_stream *stream, const void *data, size_t size)
{
    XXH3_64bits_update(&stream->sum, data, size);
    return sys_write(stream->fd, data, size);
}

int export_write_head(struct export_stream *stream, int fd, struct export_head head,
                      const char *mark)
{
    start(stream, fd);
    memcpy(head.magic, MAGIC, sizeof MAGIC);
    head.version = params_version(&head.params);
    head.has_mark = mark != NULL;
    head.mark_bytes = mark ? (uint16_t)strlen(mark) : 0;
    head.checksum = checksum(&head, offsetof(struct export_head, checksum));
    int code = export_write(stream, &head, sizeof head);
    return code || !mark ? code : export_write(stream, mark, head.mark_bytes);
}

int export_write_segment(struct export_stream *stream, const struct shape *shape, uint64_t count)
{
    struct export_segment segment = {*shape, count, 0};
    segment.checksum = checksum(&segment, offsetof(struct export_segment, checksum));
    return export_write(stream, &segment, sizeof segment);
}

int export_write_end(struct export_stream *stream)
{
    uint64_t sum = XXH3_64bits_digest(&stream->sum);
    return sys_write(stream->fd, &sum, sizeof sum);
}

static int fail_cut(void)
{
    return fail(EVB_DAMAGED, "the export is cut short; copy or export it again");
}

int export_read(struct export_stream *stream, void *data, size_t size)
{
    size_t done = 0;
    int code = sys_read(stream->fd, data, size, &done);
    if (code)
        return code;
    XXH3_64bits_update(&stream->sum, data, done);
    return done < size ? fail_cut() : 0;
}

int export_read_head(struct export_stream *stream, int fd, struct export_head *head,
                     char mark[EVB_MAX_MARK + 1])
{
    start(stream, fd);
    memset(head, 0, sizeof *head);
    size_t done = 0;
    int code = sys_read(fd, head, sizeof *head, &done);
    if (code)
        return code;
    if (memcmp(head->magic, MAGIC, sizeof MAGIC) != 0) {
        const char *hint = foreign_hint(head, done, done < sizeof *head ? -1 : fd);
        return fail(EVB_DAMAGED, "the input is not an everbloom export%s%s", hint ? "; " : "",
                    hint ? hint : "");
    }
    if (done < sizeof *head)
        return fail_cut();
    XXH3_64bits_update(&stream->sum, head, sizeof *head);
    bool whole = head->checksum == checksum(head, offsetof(struct export_head, checksum));
    if (head->version > EXPORT_VERSION)
        return fail_version("the export", head->version, whole);
    stream->extensible = whole && head->version >= EXTENSIBLE_VERSION;
    if (stream->extensible && !params_known(&head->params))
        return fail_unknown("the export");
    if (!whole || !params_valid(&head->params) || head->version < params_version(&head->params) ||
        head->segments < 1 || head->segments > kind_max_segments(kind_of(&head->params)) ||
        head->mark_bytes > (head->has_mark ? EVB_MAX_MARK : 0))
        return fail(EVB_DAMAGED, "the export's header is damaged; copy or export it again");
    mark[head->mark_bytes] = '\0';
    code = export_read(stream, mark, head->mark_bytes);
    if (!code && (strlen(mark) != head->mark_bytes || require_mark(mark)))
        return fail(EVB_DAMAGED, "the export's mark is damaged; copy or export it again");
    return code;
}

static bool is_file_with_less(int fd, uint64_t bytes)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size < bytes;
}

int export_read_segment(struct export_stream *stream, const struct params *params,
                        struct export_segment *segment)
{
    int code = export_read(stream, segment, sizeof *segment);
    if (code)
        return code;
    bool whole = segment->checksum == checksum(segment, offsetof(struct export_segment, checksum));
    if (whole && stream->extensible && !layout_of(&segment->shape.geometry))
        return fail_unknown("the export");
    if (!whole || !shape_valid(&segment->shape, params))
        return fail(EVB_DAMAGED,
                    "the export has a damaged segment header; copy or export it again");
    if (is_file_with_less(stream->fd, segment->shape.geometry.pages * PAGE_BYTES))
        return fail_cut(); /* before its space is taken */
    return 0;
}

int export_read_end(struct export_stream *stream)
{
    uint64_t expected = XXH3_64bits_digest(&stream->sum);
    uint64_t sum = 0;
    int code = export_read(stream, &sum, sizeof sum);
    if (code)
        return code;
    if (sum != expected)
        return fail(EVB_DAMAGED,
                    "the export is damaged: its checksum does not match; copy or export it again");
    size_t extra = 0;
    code = sys_read(stream->fd, &sum, 1, &extra);
    return !code && extra ? fail(EVB_DAMAGED, "the export has more data after its end") : code;
}
