/*
 * The input is a digit that picks the format, then a key file. It must give the same keys whether
 * it comes in one read or in many.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "input/reader.h"
#include "layout/hash.h"
#include "target.h"

enum {
    MOST_PIECES = 50
};

static const struct format FORMATS[] = {
    {0},
    {.comment = '#', .field = 2},
    {.raw = true},
    {.raw = true, .nul_ends = true},
    {.column = "url"},
    {.column = "url", .comment = '#'},
};

/* Of the keys, and of whether the input was accepted. */
static uint64_t digest(int fd, const struct format *format)
{
    static struct batch batch;
    struct reader *reader = reader_open(fd, -1, format);
    uint64_t sum = 0;
    enum read_result result;
    while ((result = reader_next(reader, &batch)) == READ_BATCH)
        for (size_t i = 0; i < batch.count; i++) {
            const struct iovec *record = &batch.records[i];
            assert(record->iov_len && (char *)record->iov_base >= batch.bytes &&
                   (char *)record->iov_base + record->iov_len <= batch.bytes + BATCH_BYTES);
            sum = XXH3_64bits_withSeed(batch.keys[i].data, batch.keys[i].size, sum);
        }
    assert(result == READ_END || reader_findings(reader)->error[0]);
    reader_close(reader);
    close(fd);
    return sum + result;
}

static int open_in_pieces(const uint8_t *data, size_t size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
        abort();
    for (size_t at = 0, piece = size / MOST_PIECES + 1; at < size; at += piece)
        if (send(ends[1], data + at, piece < size - at ? piece : size - at, MSG_DONTWAIT) < 0)
            abort();
    close(ends[1]);
    return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    const struct format *format = &FORMATS[data[0] % (sizeof FORMATS / sizeof *FORMATS)];
    if (digest(open_bytes(data + 1, size - 1), format) !=
        digest(open_in_pieces(data + 1, size - 1), format))
        abort();
    return 0;
}
