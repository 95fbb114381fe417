/* Passing each filter of a chain on as a part, and measuring its bits as they go by. */
#include <inttypes.h>
#include <math.h>

#include "base/checksum.h"
#include "foreign/reader.h"

static inline __attribute__((always_inline)) uint64_t count_plainly(const unsigned char *bytes,
                                                                    size_t size)
{
    uint64_t set = 0;
    size_t at = 0;
#pragma GCC unroll 4
    for (; at + 8 <= size; at += 8)
        set += (uint64_t)__builtin_popcountll(little_endian(bytes + at, 8));
    return set + (uint64_t)__builtin_popcountll(little_endian(bytes + at, size - at));
}

#ifdef EVB_AVX2
__attribute__((target("popcnt")))
#endif
static uint64_t
count_by_instruction(const unsigned char *bytes, size_t size)
{
    return count_plainly(bytes, size);
}

static uint64_t count_bits(const unsigned char *bytes, size_t size)
{
    return processor_simd() ? count_by_instruction(bytes, size) : count_plainly(bytes, size);
}

/* Bit `first` and those after it, up to `end`. */
static uint64_t count_between(const unsigned char *bytes, uint64_t first, uint64_t end)
{
    uint64_t set = count_bits(bytes + first / 8, end / 8 - first / 8);
    if (end % 8)
        set += (uint64_t)__builtin_popcount(bytes[end / 8] & ((1U << end % 8) - 1));
    return set - (uint64_t)__builtin_popcount(bytes[first / 8] & ((1U << first % 8) - 1));
}

static struct part *current_part(struct reader *reader)
{
    return reader->parts + reader->old->directory.parts;
}

static void end_slice(struct reader *reader)
{
    struct tally_of_bits *tally = &reader->tally;
    const struct part *part = current_part(reader);
    double bits = (double)part->bits;
    double set = fmin((double)tally->in_slice, bits);
    double probes = (double)part->probes;
    tally->error_rate *=
        pow(set / bits, probes / (double)slices_of(reader->old->directory.rule, part));
    tally->keys -= log1p(-fmin(set, bits - 0.5) / bits) * bits / probes;
    tally->in_part += (uint64_t)set;
    tally->in_slice = 0;
    tally->slice++;
    reader->bits_in_all += bits;
    reader->bits_set += set;
}

static void measure(struct reader *reader, const unsigned char *bytes, size_t size)
{
    struct tally_of_bits *tally = &reader->tally;
    const struct part *part = current_part(reader);
    unsigned rule = reader->old->directory.rule;
    /* Big-endian words have their last bits in their first byte. */
    uint64_t slice_bits = rule == RULE_GO ? (part->bits + 63) / 64 * 64 : part->bits;
    uint64_t start = tally->bytes * 8;
    for (uint64_t first = 0; first < size * 8 && tally->slice < slices_of(rule, part);) {
        uint64_t slice_end = (tally->slice + 1) * slice_bits - start;
        uint64_t end = slice_end < size * 8 ? slice_end : size * 8;
        tally->in_slice += count_between(bytes, first, end);
        if (end == slice_end)
            end_slice(reader);
        first = end;
    }
    tally->bytes += size;
}

static void pass_on(struct reader *reader, const void *data, size_t size)
{
    if (!reader->code)
        reader->code = reader->sink->write(reader->sink, data, size);
}

void require_chain(struct reader *reader, uint64_t length)
{
    if (length > MAX_PARTS)
        refuse(reader, EVB_DAMAGED,
               "the input's header has a chain of %" PRIu64 " filters, and the limit is %d", length,
               MAX_PARTS);
}

void part_begin(struct reader *reader, const struct member *member)
{
    const struct part_directory *directory = &reader->old->directory;
    struct part part = {directory->list_offset, member->bits, member->probes};
    if (member->probes > MAX_PROBES && member->probes <= UINT16_MAX)
        refuse(reader, EVB_DAMAGED,
               "the input's header has %" PRIu64
               " probes (hash functions) for a key, and the limit is %d",
               member->probes, MAX_PROBES);
    if (!member_valid(directory->rule, member))
        refuse_header(reader);
    if (reader->max_bytes && part.offset + member->bytes > reader->max_bytes)
        refuse(reader, EVB_NO_SPACE, "its bits take more than the limit of %" PRIu64 " bytes",
               reader->max_bytes);
    if (!reader->code)
        *current_part(reader) = part;
    reader->tally = (struct tally_of_bits){.error_rate = 1};
}

void part_write(struct reader *reader, const unsigned char *bytes, size_t size)
{
    if (!reader->code)
        measure(reader, bytes, size);
    pass_on(reader, bytes, size);
}

void part_copy(struct reader *reader, uint64_t size)
{
    if (input_require(reader, size))
        reader->code = reader->sink->expect(reader->sink, current_part(reader)->offset + size);
    for (size_t piece = 0; size && (piece = input_fill(reader, 1)); size -= piece) {
        piece = piece < size ? piece : size;
        part_write(reader, reader->input.at, piece);
        reader->input.at += piece;
    }
}

/* A counted key sets at most `probes` bits, and at least one unless it was counted unseen. */
static uint64_t likely_count(const struct member *member, const struct tally_of_bits *tally)
{
    uint64_t count = member->count;
    bool possible = count <= member->bytes * 8 && count * member->probes >= tally->in_part &&
                    (count <= tally->in_part || count - 1 <= member->capacity);
    return possible ? count : (uint64_t)llround(tally->keys);
}

static void add_within_limit(uint64_t *sum, uint64_t more)
{
    *sum = more < EVB_MAX_CAPACITY - *sum ? *sum + more : EVB_MAX_CAPACITY;
}

static void add_rate(double *either, double rate)
{
    *either = fmin(*either + (1 - *either) * rate, 1);
}

void part_end(struct reader *reader, const struct member *member)
{
    struct old_filter *old = reader->old;
    size_t padding = -member->bytes % 8;
    pass_on(reader, &(uint64_t){0}, padding);
    if (reader->code)
        return;
    add_rate(&old->directory.error_rate, reader->tally.error_rate);
    if (has_two_hashes(old->directory.rule, current_part(reader)))
        add_rate(&old->directory.error_rate, reader->tally.error_rate);
    uint64_t most = member->bytes * 8 * 64; /* more than fit at an error rate of 99% */
    add_within_limit(&old->capacity, member->capacity < most ? member->capacity : most);
    add_within_limit(&old->count, likely_count(member, &reader->tally));
    old->probes = (unsigned)member->probes;
    old->directory.list_offset += member->bytes + padding;
    old->directory.parts++;
}

void read_part(struct reader *reader, const struct member *member)
{
    part_begin(reader, member);
    part_copy(reader, member->bytes);
    part_end(reader, member);
}

void write_list(struct reader *reader)
{
    struct part_directory *directory = &reader->old->directory;
    size_t size = directory->parts * sizeof *reader->parts;
    directory->list_checksum = checksum(reader->parts, size);
    directory->fill = directory->parts ? reader->bits_set / reader->bits_in_all : 0;
    pass_on(reader, reader->parts, size);
}
