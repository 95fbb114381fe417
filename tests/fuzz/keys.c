/*
 * The input is a byte that picks the format, and by its top bit --skip-bad, then a key file. It
 * must give the same keys whether it comes in one read or in many.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "input/split.h"
#include "layout/hash.h"
#include "target.h"

enum {
    MOST_PIECES = 50,
    UNPACKED = 0
};

static const struct format FORMATS[] = {
    {0},
    {.comment = '#', .parts = 1, .fields = {2}},
    {.raw = true},
    {.raw = true, .nul_ends = true},
    {.parts = 1, .columns = {"url"}},
    {.parts = 1, .columns = {"url"}, .comment = '#'},
    {.syntax = SYNTAX_TSV, .parts = 2, .columns = {"url", "id"}, .comment = '#'},
    {.syntax = SYNTAX_CSV, .parts = 2, .fields = {2, 1}},
    {.delimiter = ';', .parts = 2, .fields = {2, 1}},
    {.syntax = SYNTAX_BLOCKLIST},
    {.syntax = SYNTAX_JSON, .parts = 2, .paths = {"id", "/u/0"}},
};

const struct formats *load_formats(const char **problem)
{
    (void)problem;
    return &everbloom_formats;
}

/* What a block list gives must be found again by check --domains. */
static void check_host(const struct format *format, evb_key key)
{
    char name[EVB_MAX_HOST + 1];
    if (format->syntax == SYNTAX_BLOCKLIST)
        assert(evb_host_name(key.data, key.size, name) == 0 && is_text(key, name));
}

/* Of the keys, of the number of bad records, and of whether the input was accepted. */
static uint64_t digest(int fd, const struct format *format)
{
    static struct batch batch;
    struct reader *reader = reader_open(fd, -1, format);
    uint64_t sum = 0;
    enum read_result result;
    while ((result = reader_next(reader, &batch)) == READ_BATCH)
        for (size_t i = 0; i < batch.count; i++) {
            const struct iovec *record = &batch.records[i];
            const char *home = format->syntax == SYNTAX_BLOCKLIST ? batch.cells : batch.bytes;
            assert(record->iov_len && (char *)record->iov_base >= home &&
                   (char *)record->iov_base + record->iov_len <= home + BATCH_BYTES);
            check_host(format, batch.keys[i]);
            sum = XXH3_64bits_withSeed(batch.keys[i].data, batch.keys[i].size, sum);
        }
    assert(result == READ_END || reader_findings(reader)->error[0]);
    sum += reader_findings(reader)->bad.count << 8;
    bool unpacked = reader->source.depth;
    reader_close(reader);
    close(fd);
    return unpacked ? UNPACKED : sum + result;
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
    struct format chosen = FORMATS[(data[0] & 0x7f) % (sizeof FORMATS / sizeof *FORMATS)];
    chosen.skips_bad = data[0] & 0x80;
    const struct format *format = &chosen;
    uint64_t whole = digest(open_bytes(data + 1, size - 1), format);
    /* Where a damaged compressed file is given up depends on how it arrives. */
    if (whole != digest(open_in_pieces(data + 1, size - 1), format) && whole != UNPACKED)
        abort();
    return 0;
}
