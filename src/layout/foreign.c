/* The foreign layout's table: opening a segment, which is not trusted, and verifying it. */
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/error.h"
#include "layout/foreign_probe.h"

const char *const FOREIGN_NAMES[FOREIGN_FORMATS] = {
    "pybloom", "redisbloom", "guava", "guava-long", "guava-int", "go-bloom", "dcso"};

static bool valid(const struct layout *layout, const struct geometry *geometry)
{
    (void)layout;
    return geometry->lines == 1 && geometry->line_cells >= 1 && geometry->line_cells <= MAX_PROBES;
}

static const void *bytes_at(const struct table *table, uint64_t offset)
{
    return (const void *)(table->words + offset / 8);
}

static bool directory_whole(const struct table *table, const struct part_directory *directory)
{
    return directory->checksum == checksum(directory, offsetof(struct part_directory, checksum)) &&
           directory->parts <= MAX_PARTS && directory->list_offset % 8 == 0 &&
           directory->list_offset < table->geometry.pages * PAGE_BYTES &&
           sealed_pages(content_pages_of(directory)) == table->geometry.pages &&
           directory->fill >= 0 && directory->fill <= 1 && directory->error_rate >= 0 &&
           directory->error_rate <= 1 &&
           directory->list_checksum == checksum(bytes_at(table, directory->list_offset),
                                                directory->parts * sizeof(struct part));
}

/* In whole words, as some rules reverse a word's bytes. */
static bool part_fits(const struct part_directory *directory, const struct part *part)
{
    return part_valid(directory->rule, part) && part->offset % 8 == 0 &&
           part->offset <= directory->list_offset &&
           (slices_of(directory->rule, part) * part->bits + 63) / 64 * 8 <=
               directory->list_offset - part->offset;
}

static int fail_list(const char *path)
{
    return fail(EVB_DAMAGED,
                "%s is damaged: the list of parts of the imported filter cannot be read", path);
}

static int open_table(struct table *table, const char *path)
{
    struct part_directory directory = *(const struct part_directory *)last_page(table);
    if (!directory_whole(table, &directory))
        return fail_list(path);
    if (directory.format >= FOREIGN_FORMATS || directory.rule >= FOREIGN_RULES)
        return fail(EVB_NEWER_FORMAT,
                    "%s was imported from a format that needs a later release of everbloom; "
                    "upgrade this program to use it",
                    path);
    struct foreign_table *own = malloc(sizeof *own + directory.parts * sizeof *own->parts);
    if (!own)
        return fail_memory();
    table->extra = own;
    own->format = directory.format;
    own->rule = directory.rule;
    own->content_pages = content_pages_of(&directory);
    own->checksum = directory.sums_checksum;
    own->contents = (struct contents){0, directory.fill, directory.error_rate};
    own->two_hashes = false;
    own->count = directory.parts;
    const struct part *list = bytes_at(table, directory.list_offset);
    for (size_t i = 0; i < own->count; i++) {
        struct part part = list[own->count - 1 - i];
        if (!part_fits(&directory, &part))
            return fail_list(path);
        own->parts[i] = (struct open_part){.bytes = bytes_at(table, part.offset),
                                           .bits = part.bits,
                                           .inverse = UINT64_MAX / part.bits,
                                           .probes = (unsigned)part.probes,
                                           .word_bytes = (uint8_t)pybloom_word_bytes(&part)};
        own->two_hashes |= has_two_hashes(own->rule, &part);
    }
    if (own->rule != RULE_PYBLOOM)
        return 0;
    int code = digest_load();
    if (!code)
        pybloom_prepare(own);
    return code;
}

static const struct probe *choose(const struct geometry *geometry, enum simd simd)
{
    (void)geometry;
    (void)simd;
    return &foreign_probe;
}

static struct contents predict(const struct table *table, double keys)
{
    const struct foreign_table *own = table->extra;
    return (struct contents){keys, own->contents.fill, own->contents.error_rate};
}

static void describe(const struct table *table, evb_info *info)
{
    const struct foreign_table *own = table->extra;
    info->imported_from = FOREIGN_NAMES[own->format];
    info->old_part_error_rate = own->contents.error_rate;
    info->old_part_checksum = own->checksum;
    info->old_part_two_hashes = own->two_hashes;
}

static int verify(const struct segment_reader *reader)
{
    const struct foreign_table *own = reader->table->extra;
    struct part_directory directory = *(const struct part_directory *)last_page(reader->table);
    int code = verify_sums(reader, own->content_pages);
    return code || directory_whole(reader->table, &directory) ? code : fail_list(reader->path);
}

const struct layout foreign_layout = {
    .id = LAYOUT_FOREIGN,
    .version = 2,
    .cell_bits = 1,
    .sealed = true,
    .reads_keys = true,
    .valid = valid,
    .open = open_table,
    .probe = choose,
    .predict = predict,
    .describe = describe,
    .combine = page_copy,
    .verify = verify,
};
