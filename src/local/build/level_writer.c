#include "local/build/level_writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    SUM_BYTES = SUM_PAGES * PAGE_BYTES
};

int level_begin(struct level_writer *writer, uint64_t pages)
{
    if (writer->levels == MAX_LEVELS)
        return fail_uneven();
    uint64_t all = writer->pages + pages;
    uint64_t *sums = realloc(writer->sums, sum_pages(all) * PAGE_BYTES);
    if (!sums)
        return fail_memory();
    writer->sums = sums;
    writer->pages = all;
    writer->directory.pages[writer->levels++] = pages;
    return sys_allocate(writer->file, writer->bytes, (1 + all + sum_pages(all) + 1) * PAGE_BYTES);
}

int level_write(struct level_writer *writer, const unsigned char *lines, size_t size)
{
    int code = sys_write_at(writer->file, lines, size, PAGE_BYTES + writer->bytes);
    for (size_t piece = 0; size; size -= piece, lines += piece) {
        uint64_t into = writer->bytes % SUM_BYTES;
        if (!into)
            XXH3_64bits_reset_withSeed(&writer->sum, writer->bytes / PAGE_BYTES);
        piece = size < SUM_BYTES - into ? size : SUM_BYTES - into;
        XXH3_64bits_update(&writer->sum, lines, piece);
        writer->sums[writer->bytes / SUM_BYTES] = XXH3_64bits_digest(&writer->sum);
        writer->bytes += piece;
    }
    return code;
}

int levels_end(struct level_writer *writer, uint64_t *pages)
{
    *pages = writer->pages + sum_pages(writer->pages) + 1;
    if (!writer->pages)
        return 0;
    size_t size = sum_pages(writer->pages) * PAGE_BYTES;
    size_t used = sum_count(writer->pages) * sizeof *writer->sums;
    memset((char *)writer->sums + used, 0, size - used);
    struct level_directory *directory = &writer->directory;
    directory->checksum = checksum(directory, offsetof(struct level_directory, checksum));
    int code = sys_write_at(writer->file, writer->sums, size, PAGE_BYTES + writer->bytes);
    return code ? code : sys_write_at(writer->file, directory, PAGE_BYTES, *pages * PAGE_BYTES);
}
