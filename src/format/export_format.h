/*
 * The export format, for any back end. In order: the head, the mark, each segment (its head, its
 * pages, its tail), each allow-listed key (a 64-bit size, the bytes), and a checksum of it all.
 * Nothing that was read may be published before archive_read_end() has succeeded.
 */
#ifndef EVB_EXPORT_FORMAT_H
#define EVB_EXPORT_FORMAT_H

#include "kind/params.h"
#include "layout/hash.h"

struct archive {
    XXH3_state_t sum;
    int fd;
};

/* Heads have checksums of their own, as disk space is allocated on their word. */
struct archive_head {
    char magic[8];
    uint32_t version;
    uint32_t segments;
    struct params params;
    uint64_t allowed;
    uint16_t mark_bytes;
    uint16_t has_mark;
    uint32_t unclean;
    uint64_t checksum;
};

struct archive_segment {
    struct shape shape;
    uint64_t count; /* read before the pages, so they hold at least this many keys */
    uint64_t checksum;
};

/* The header words of the same names, read after the pages. Zeros suit a fixed filter. */
struct archive_tail {
    uint64_t taken;
    uint64_t uneven;
};

_Static_assert(sizeof(struct archive_head) == 80 && sizeof(struct archive_segment) == 48, "format");

/* Starts the archive. The caller fills in segments, params, allowed and unclean. */
int archive_write_head(struct archive *archive, int fd, struct archive_head head, const char *mark);
int archive_write_segment(struct archive *archive, const struct shape *shape, uint64_t count);
/* `data` must not change during the call. */
int archive_write(struct archive *archive, const void *data, size_t size);
int archive_write_end(struct archive *archive);

/* These check what they read, and give EVB_DAMAGED or EVB_NEWER_FORMAT. */
int archive_read_head(struct archive *archive, int fd, struct archive_head *head,
                      char mark[EVB_MAX_MARK + 1]);
int archive_read_segment(struct archive *archive, const struct params *params,
                         struct archive_segment *segment);
int archive_read(struct archive *archive, void *data, size_t size);
int archive_read_end(struct archive *archive);

#endif
