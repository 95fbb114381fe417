/*
 * Decompression. Each library decodes one member (zstd's frame, xz's and bzip2's stream) and
 * compares its checksum. Members may follow each other, with zeros between and after them.
 */
#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "formats/parts.h"

#define DAMAGED "the compressed input is cut or damaged: "
#define BAD_DATA DAMAGED "its data does not decode, or does not match its checksum"
#define NO_MEMORY "cannot decompress: out of memory"

struct unpacker {
    enum packing packing;
    bool in_member;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    lzma_stream xz;
    bz_stream bzip2;
};

static void advance(struct flow *flow, size_t in_left, size_t room_left)
{
    flow->in += flow->in_size - in_left;
    flow->in_size = in_left;
    flow->out += flow->room - room_left;
    flow->room = room_left;
}

/* Each of these four begins a member unless one is under way, and notes when it has ended. */
static const char *step_gzip(struct unpacker *unpacker, struct flow *flow)
{
    const int gzip_only = 16;
    z_stream *stream = &unpacker->gzip;
    if (!unpacker->in_member &&
        (stream->state ? inflateReset(stream) : inflateInit2(stream, MAX_WBITS + gzip_only)))
        return NO_MEMORY;
    stream->next_in = (const Bytef *)flow->in;
    stream->avail_in = (uInt)flow->in_size;
    stream->next_out = (Bytef *)flow->out;
    stream->avail_out = (uInt)flow->room;
    int code = inflate(stream, Z_NO_FLUSH);
    advance(flow, stream->avail_in, stream->avail_out);
    unpacker->in_member = code != Z_STREAM_END;
    if (code == Z_OK || code == Z_STREAM_END || code == Z_BUF_ERROR)
        return NULL;
    return code == Z_MEM_ERROR ? NO_MEMORY : BAD_DATA;
}

static const char *step_zstd(struct unpacker *unpacker, struct flow *flow)
{
    if (!unpacker->zstd) {
        if (!(unpacker->zstd = ZSTD_createDCtx()))
            return NO_MEMORY;
        /* As `zstd --long` needs. Only as much of a window is touched as the text fills. */
        (void)ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax,
                                     ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    }
    ZSTD_inBuffer in = {flow->in, flow->in_size, 0};
    ZSTD_outBuffer out = {flow->out, flow->room, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    advance(flow, in.size - in.pos, out.size - out.pos);
    unpacker->in_member = result != 0;
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error:
        return NULL;
    case ZSTD_error_memory_allocation:
        return NO_MEMORY;
    case ZSTD_error_dictionary_wrong:
        return "cannot decompress: it needs a dictionary; pipe it through 'zstd -dc -D DICTIONARY'";
    default:
        return BAD_DATA;
    }
}

static const char *step_xz(struct unpacker *unpacker, struct flow *flow)
{
    lzma_stream *stream = &unpacker->xz;
    if (!unpacker->in_member &&
        lzma_stream_decoder(stream, UINT64_MAX, LZMA_TELL_UNSUPPORTED_CHECK) != LZMA_OK)
        return NO_MEMORY;
    stream->next_in = (const uint8_t *)flow->in;
    stream->avail_in = flow->in_size;
    stream->next_out = (uint8_t *)flow->out;
    stream->avail_out = flow->room;
    lzma_ret code = lzma_code(stream, LZMA_RUN);
    advance(flow, stream->avail_in, stream->avail_out);
    unpacker->in_member = code != LZMA_STREAM_END;
    if (code == LZMA_OK || code == LZMA_STREAM_END || code == LZMA_BUF_ERROR)
        return NULL;
    if (code == LZMA_UNSUPPORTED_CHECK || code == LZMA_OPTIONS_ERROR)
        return "cannot decompress: it uses a checksum or a filter that this liblzma lacks";
    return code == LZMA_MEM_ERROR ? NO_MEMORY : BAD_DATA;
}

static const char *step_bzip2(struct unpacker *unpacker, struct flow *flow)
{
    bz_stream *stream = &unpacker->bzip2;
    if (!unpacker->in_member) {
        (void)BZ2_bzDecompressEnd(stream);
        if (BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
            return NO_MEMORY;
    }
    stream->next_in = (char *)flow->in;
    stream->avail_in = (unsigned)flow->in_size;
    stream->next_out = flow->out;
    stream->avail_out = (unsigned)flow->room;
    int code = BZ2_bzDecompress(stream);
    advance(flow, stream->avail_in, stream->avail_out);
    unpacker->in_member = code != BZ_STREAM_END;
    if (code == BZ_OK || code == BZ_STREAM_END)
        return NULL;
    return code == BZ_MEM_ERROR ? NO_MEMORY : BAD_DATA;
}

struct unpacker *unpack_open(enum packing packing)
{
    struct unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (unpacker)
        unpacker->packing = packing;
    return unpacker;
}

const char *unpack(struct unpacker *unpacker, struct flow *flow)
{
    static const char *(*const steps[])(struct unpacker *, struct flow *) = {
        [PACKED_GZIP] = step_gzip,
        [PACKED_ZSTD] = step_zstd,
        [PACKED_XZ] = step_xz,
        [PACKED_BZIP2] = step_bzip2,
    };
    const size_t room = flow->room;
    do {
        /* Tapes and block devices pad a file with zeros, and no member starts with one. */
        while (!unpacker->in_member && flow->in_size && !*flow->in)
            advance(flow, flow->in_size - 1, flow->room);
        if (!unpacker->in_member && !flow->in_size)
            return NULL;
        struct flow before = *flow;
        const char *problem = steps[unpacker->packing](unpacker, flow);
        if (problem) {
            *flow = before;
            return problem;
        }
    } while (flow->in_size && flow->room);
    return flow->ended && unpacker->in_member && flow->room == room ? DAMAGED "it ends too early"
                                                                    : NULL;
}

void unpack_close(struct unpacker *unpacker)
{
    /* Each takes a stream that was never begun. */
    (void)inflateEnd(&unpacker->gzip);
    (void)ZSTD_freeDCtx(unpacker->zstd);
    lzma_end(&unpacker->xz);
    (void)BZ2_bzDecompressEnd(&unpacker->bzip2);
    free(unpacker);
}
