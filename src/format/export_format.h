/*
 * The export format, for any back end. In order: the head, the mark, each segment (its head, its
 * pages, its tail), each allow-listed key (a 64-bit size, the bytes), and a checksum of it all.
 * Nothing that was read may be published before export_read_end() has succeeded.
 */
#ifndef EVB_EXPORT_FORMAT_H
#define EVB_EXPORT_FORMAT_H

#include "base/checksum.h"
#include "kind/params.h"

struct export_stream {
    XXH3_state_t sum;
    int fd;
    bool extensible; /* see versions.h */
};

/* Heads have checksums of their own, as disk space is allocated on their word. */
struct export_head {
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

struct export_segment {
    struct shape shape;
    uint64_t count; /* read before the pages, so they hold at least this many keys */
    uint64_t checksum;
};

/* The header words of the same names, read after the pages. Zeros suit a fixed filter. */
struct export_tail {
    uint64_t kind_word;
    uint64_t uneven;
};

_Static_assert(sizeof(struct export_head) == 80 && sizeof(struct export_segment) == 48, "format");

/* Starts the export. The caller fills in segments, params, allowed and unclean. */
int export_write_head(struct export_stream *stream, int fd, struct export_head head,
                      const char *mark);
int export_write_segment(struct export_stream *stream, const struct shape *shape, uint64_t count);
/* `data` must not change during the call. */
int export_write(struct export_stream *stream, const void *data, size_t size);
int export_write_end(struct export_stream *stream);

/* These check what they read, and give EVB_DAMAGED or EVB_NEWER_FORMAT. */
int export_read_head(struct export_stream *stream, int fd, struct export_head *head,
                     char mark[EVB_MAX_MARK + 1]);
int export_read_segment(struct export_stream *stream, const struct params *params,
                        struct export_segment *segment);
int export_read(struct export_stream *stream, void *data, size_t size);
int export_read_end(struct export_stream *stream);

#endif
