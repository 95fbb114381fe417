#include "format/header.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "format/versions.h"

#define NAME_FORMAT "%016" PRIx64 "-%" PRIu64 ".%s"

enum {
    NAME_BYTES = 64
};

static const char MAGIC[8] = {'E', 'V', 'E', 'R', 'B', 'L', 'O', 'M'};

struct path segment_path(const char *directory, uint64_t id, uint64_t ordinal, const char *suffix)
{
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, NAME_FORMAT, id, ordinal, suffix);
    return path_in(directory, name);
}

bool parse_segment_name(const char *name, const char *suffix, uint64_t *id, uint64_t *ordinal)
{
    char *end = NULL;
    *id = strtoull(name, &end, 16);
    *ordinal = *end ? strtoull(end + 1, NULL, 10) : 0;
    char expected[NAME_BYTES];
    (void)snprintf(expected, sizeof expected, NAME_FORMAT, *id, *ordinal, suffix);
    return *id >= 1 && *id <= MAX_ID && strcmp(name, expected) == 0;
}

static uint64_t fixed_checksum(const struct fixed_header *fixed)
{
    return checksum(fixed, offsetof(struct fixed_header, checksum));
}

void header_init(struct header *header, uint64_t id, uint64_t ordinal, const struct params *params,
                 const struct shape *shape)
{
    memset(header, 0, sizeof *header);
    header->fixed = (struct fixed_header){
        .version = params_version(params),
        .k = cells_per_key(&shape->geometry),
        .m = cells_in_all(&shape->geometry),
        .id = id,
        .ordinal = ordinal,
        .params = *params,
        .shape = *shape,
    };
    memcpy(header->fixed.magic, MAGIC, sizeof MAGIC);
    header->fixed.checksum = fixed_checksum(&header->fixed);
}

int header_read(const struct file *file, uint64_t id, uint64_t ordinal, struct header *header)
{
    const char *path = file->path.text;
    const struct fixed_header *fixed = &header->fixed;
    memset(header, 0, sizeof *header);
    int code = sys_read_at(file, header, sizeof *header, 0);
    if (code)
        return code;
    if (memcmp(fixed->magic, MAGIC, sizeof MAGIC) != 0)
        return fail(EVB_DAMAGED, "%s is damaged: it does not start as a filter's file does", path);
    bool whole = fixed->checksum == fixed_checksum(fixed);
    if (whole && (fixed->id != id || fixed->ordinal != ordinal))
        return fail(EVB_DAMAGED,
                    "%s has the header of another file, as if it had been renamed or overwritten",
                    path);
    if (fixed->version > SEGMENT_VERSION)
        return fail_version(path, fixed->version, whole);
    if (whole && fixed->version >= EXTENSIBLE_VERSION &&
        (!params_known(&fixed->params) || !layout_of(&fixed->shape.geometry)))
        return fail_unknown(path);
    if (!whole || !params_valid(&fixed->params) ||
        fixed->version < params_version(&fixed->params) ||
        !shape_valid(&fixed->shape, &fixed->params))
        return fail(EVB_DAMAGED, "%s has a damaged header", path);
    return 0;
}

static uint64_t label_checksum(const struct label *label)
{
    return checksum(label, offsetof(struct label, checksum));
}

const struct label *header_label(const struct header *header)
{
    const struct label *best = NULL;
    for (const struct label *label = header->labels; label < header->labels + 2; label++)
        if (label->checksum == label_checksum(label) && !label->name[EVB_MAX_NAME] &&
            (!best || label->sequence > best->sequence))
            best = label;
    return best;
}

size_t header_seal_label(const struct header *header, struct label *label)
{
    const struct label *present = header_label(header);
    label->sequence = present ? present->sequence + 1 : 1;
    label->checksum = label_checksum(label);
    return offsetof(struct header, labels) + (present == header->labels ? sizeof *label : 0);
}

static uint64_t stripes_sum(const struct header *header)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < COUNT_STRIPES; i++)
        sum += word_load(&header->stripes[i].keys);
    return sum;
}

uint64_t header_count(const struct header *header)
{
    uint64_t sum = stripes_sum(header);
    return sum > INT64_MAX ? 0 : sum; /* more removes than adds */
}

void header_set_count(struct header *header, uint64_t count)
{
    uint64_t sum = stripes_sum(header);
    if (sum != count)
        header_add_count(header, 0, count - sum);
}

uint64_t header_unevenness(const struct header *header, uint64_t count, uint64_t uneven)
{
    uint64_t count_now = header_count(header);
    uint64_t uneven_now = word_load(&header->uneven);
    if (layout_of(&header->fixed.shape.geometry)->tags) /* its count need not match its pages */
        count_now = count;
    return (uneven_now > uneven ? uneven_now : uneven) +
           (count_now > count ? count_now - count : count - count_now);
}
