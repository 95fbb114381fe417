#include "format/export_format.h"

#include <string.h>

#include "base/error.h"
#include "base/sys.h"
#include "base/text.h"

static const char MAGIC[8] = {'E', 'V', 'B', 'E', 'X', 'P', 'R', 'T'};

static void start(struct archive *archive, int fd)
{
    archive->fd = fd;
    XXH3_INITSTATE(&archive->sum);
    XXH3_64bits_reset(&archive->sum);
}

int archive_write(struct archive *archive, const void *data, size_t size)
{
    XXH3_64bits_update(&archive->sum, data, size);
    return sys_write(archive->fd, data, size);
}

int archive_write_head(struct archive *archive, int fd, struct archive_head head, const char *mark)
{
    start(archive, fd);
    memcpy(head.magic, MAGIC, sizeof MAGIC);
    head.version = FORMAT_VERSION;
    head.has_mark = mark != NULL;
    head.mark_bytes = mark ? (uint16_t)strlen(mark) : 0;
    head.checksum = checksum(&head, offsetof(struct archive_head, checksum));
    int code = archive_write(archive, &head, sizeof head);
    return code || !mark ? code : archive_write(archive, mark, head.mark_bytes);
}

int archive_write_segment(struct archive *archive, const struct shape *shape, uint64_t count)
{
    struct archive_segment segment = {*shape, count, 0};
    segment.checksum = checksum(&segment, offsetof(struct archive_segment, checksum));
    return archive_write(archive, &segment, sizeof segment);
}

int archive_write_end(struct archive *archive)
{
    uint64_t sum = XXH3_64bits_digest(&archive->sum);
    return sys_write(archive->fd, &sum, sizeof sum);
}

int archive_read(struct archive *archive, void *data, size_t size)
{
    size_t done = 0;
    int code = sys_read(archive->fd, data, size, &done);
    if (code)
        return code;
    XXH3_64bits_update(&archive->sum, data, done);
    return done < size ? fail(EVB_DAMAGED, "the export is cut short") : 0;
}

static bool head_valid(const struct archive_head *head)
{
    bool many = head->params.kind == EVB_GROWING || head->params.kind == EVB_EXPIRING;
    return head->checksum == checksum(head, offsetof(struct archive_head, checksum)) &&
           head->version == FORMAT_VERSION && params_valid(&head->params) && head->segments >= 1 &&
           head->segments <= (many ? MAX_SEGMENTS : 1) &&
           head->mark_bytes <= (head->has_mark ? EVB_MAX_MARK : 0);
}

int archive_read_head(struct archive *archive, int fd, struct archive_head *head,
                      char mark[EVB_MAX_MARK + 1])
{
    start(archive, fd);
    memset(head, 0, sizeof *head);
    int code = archive_read(archive, head, sizeof *head);
    if ((!code || code == EVB_DAMAGED) && memcmp(head->magic, MAGIC, sizeof MAGIC) != 0)
        return fail(EVB_DAMAGED, "the input is not an everbloom export");
    if (code)
        return code;
    if (head->version > FORMAT_VERSION)
        return fail_version("the export", head->version,
                            head->checksum ==
                                checksum(head, offsetof(struct archive_head, checksum)));
    if (!head_valid(head))
        return fail(EVB_DAMAGED, "the export's header is damaged");
    mark[head->mark_bytes] = '\0';
    code = archive_read(archive, mark, head->mark_bytes);
    if (!code && (strlen(mark) != head->mark_bytes || require_mark(mark)))
        return fail(EVB_DAMAGED, "the export's mark is damaged");
    return code;
}

int archive_read_segment(struct archive *archive, const struct params *params,
                         struct archive_segment *segment)
{
    int code = archive_read(archive, segment, sizeof *segment);
    if (code)
        return code;
    if (segment->checksum != checksum(segment, offsetof(struct archive_segment, checksum)) ||
        !shape_valid(&segment->shape, params))
        return fail(EVB_DAMAGED, "the export has a damaged segment header");
    return 0;
}

int archive_read_end(struct archive *archive)
{
    uint64_t expected = XXH3_64bits_digest(&archive->sum);
    uint64_t sum = 0;
    int code = archive_read(archive, &sum, sizeof sum);
    if (code)
        return code;
    if (sum != expected)
        return fail(EVB_DAMAGED, "the export is damaged: its checksum does not match");
    size_t extra = 0;
    code = sys_read(archive->fd, &sum, 1, &extra);
    return !code && extra ? fail(EVB_DAMAGED, "the export has more data after its end") : code;
}
