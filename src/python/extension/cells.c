/* The cells of a column as keys. Nothing here touches a Python object. */
#include "column.h"

#include <endian.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    BLOCK_ROWS = 4096,
    BLOCK_TEXT_BYTES = 1 << 20, /* unless one cell needs more */
    DECIMAL_BYTES = 24,
    LONGEST_INLINE_VIEW = 12
};

static inline const char *cell_at(const struct cells *cells, size_t i)
{
    return cells->first + (ptrdiff_t)i * cells->stride;
}

static inline bool is_null(const struct cells *cells, size_t i)
{
    size_t bit = cells->valid_offset + i;
    if (cells->valid)
        return !(cells->valid[bit / 8] >> bit % 8 & 1);
    return cells->type == CELL_NULL ||
           (cells->type == CELL_KEY && !((const evb_key *)cells->first)[i].data);
}

/* NumPy's cells need not be aligned. */
ALWAYS_INLINE uint64_t load(const char *at, size_t width, bool swapped)
{
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (width) {
    case 8:
        memcpy(&eight, at, 8);
        return swapped ? __builtin_bswap64(eight) : eight;
    case 4:
        memcpy(&four, at, 4);
        return swapped ? __builtin_bswap32(four) : four;
    case 2:
        memcpy(&two, at, 2);
        return swapped ? __builtin_bswap16(two) : two;
    default:
        return (uint8_t)*at;
    }
}

/* In two's complement, if it is signed. */
ALWAYS_INLINE uint64_t integer_at(const struct cells *cells, size_t i)
{
    uint64_t sign = (uint64_t)(cells->type == CELL_SIGNED) << (8 * cells->width - 1);
    return (load(cell_at(cells, i), cells->width, cells->swapped) ^ sign) - sign;
}

/* Writes a number below 10^8 as eight digits, halving all parts at once. Counts leading zeros. */
ALWAYS_INLINE size_t write_eight_digits(uint64_t number, char *text)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
    uint64_t digits = tens | (twos - 10 * tens) << 8;
    uint64_t characters = htole64(digits | 0x3030303030303030);
    memcpy(text, &characters, 8);
    return (size_t)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
}

ALWAYS_INLINE evb_key decimal_key(uint64_t number, bool is_signed, char *text)
{
    const uint64_t group = 100000000;
    uint64_t negative = is_signed & number >> 63;
    number = (number ^ -negative) + negative;
    char *end = text + DECIMAL_BYTES, *start = end - 8;
    for (; number >= group; number /= group, start -= 8)
        write_eight_digits(number % group, start);
    start += write_eight_digits(number, start);
    start[-1] = '-'; /* twenty digits at most, so there is room */
    start -= negative;
    return (evb_key){start, (size_t)(end - start)};
}

static size_t unpadded_size(const char *cell, size_t size, size_t unit)
{
    while (size && !load(cell + size - unit, unit, false))
        size -= unit;
    return size;
}

static evb_key utf8_key(const struct cells *cells, const char *cell, char *text)
{
    static const uint8_t lead[] = {0, 0xC0, 0xE0, 0xF0};
    uint8_t *next = (uint8_t *)text;
    for (const char *end = cell + unpadded_size(cell, cells->width, 4); cell < end; cell += 4) {
        uint64_t point = load(cell, 4, cells->swapped);
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        *next++ = (uint8_t)(lead[more] | point >> 6 * more);
        while (more--)
            *next++ = 0x80 | (point >> 6 * more & 0x3F);
    }
    return (evb_key){text, (size_t)((char *)next - text)};
}

static inline evb_key view_key(const struct cells *cells, const char *view)
{
    size_t size = load(view, 4, false);
    if (size <= LONGEST_INLINE_VIEW)
        return (evb_key){view + 4, size};
    const char *buffer = cells->buffers[load(view + 8, 4, false)];
    return (evb_key){buffer + load(view + 12, 4, false), size};
}

static inline evb_key offsets_key(const struct cells *cells, const char *cell)
{
    size_t start = load(cell, cells->width, false);
    size_t size = load(cell + cells->width, cells->width, false) - start;
    return (evb_key){size ? (const char *)cells->buffers[0] + start : "", size};
}

/* The room that key_at() needs in `text`. */
static size_t text_bytes(const struct cells *cells)
{
    if (cells->type == CELL_SIGNED || cells->type == CELL_UNSIGNED)
        return DECIMAL_BYTES;
    return cells->type == CELL_UCS4 ? cells->width : 0;
}

ALWAYS_INLINE evb_key key_at(const struct cells *cells, size_t i, char *text)
{
    const char *cell = cell_at(cells, i);
    switch (cells->type) {
    case CELL_SIGNED:
    case CELL_UNSIGNED:
        return decimal_key(integer_at(cells, i), cells->type == CELL_SIGNED, text);
    case CELL_PADDED:
        return (evb_key){cell, unpadded_size(cell, cells->width, 1)};
    case CELL_UCS4:
        return utf8_key(cells, cell, text);
    case CELL_OFFSETS:
        return offsets_key(cells, cell);
    case CELL_VIEW:
        return view_key(cells, cell);
    case CELL_KEY:
        return *(const evb_key *)cell;
    default:
        return (evb_key){cell, cells->width};
    }
}

static bool is_unicode(const struct cells *cells, size_t i)
{
    bool ok = true;
    for (size_t at = 0; at < cells->width; at += 4) {
        uint64_t point = load(cell_at(cells, i) + at, 4, cells->swapped);
        ok &= point < 0xD800 || (point > 0xDFFF && point <= 0x10FFFF);
    }
    return ok;
}

const char *find_bad_row(const struct chunk *chunk, const char *mask, size_t *row)
{
    const struct cells *cells = &chunk->cells;
    if (!chunk->encoded && cells->type != CELL_UCS4)
        return NULL;
    for (size_t i = 0; i < cells->count; i++) {
        if ((mask && mask[i]) || is_null(cells, i))
            continue;
        *row = i;
        if (chunk->encoded && integer_at(cells, i) >= chunk->dictionary.count)
            return "points outside its dictionary";
        if (!chunk->encoded && !is_unicode(cells, i))
            return "has a surrogate or another code that UTF-8 cannot encode";
    }
    return NULL;
}

/* ---- Blocks ---- */

struct block {
    size_t rows, count; /* with and without the nulls */
    evb_key keys[BLOCK_ROWS];
    bool answers[BLOCK_ROWS], nulls[BLOCK_ROWS];
    char text[];
};

static inline const struct cells *values_of(const struct chunk *chunk)
{
    return chunk->encoded ? &chunk->dictionary : &chunk->cells;
}

/* The commonest columns get a loop each, in which the compiler knows what the cells are. */
ALWAYS_INLINE void gather_as(struct cells cells, enum cell_type type, size_t width, size_t start,
                             size_t rows, evb_key *keys, char *text)
{
    cells.type = type;
    cells.width = width;
    cells.swapped = false;
    for (size_t i = 0; i < rows; i++)
        keys[i] = key_at(&cells, start + i, type == CELL_SIGNED ? text + i * DECIMAL_BYTES : text);
}

static bool gather_plain(const struct cells *cells, size_t start, size_t rows, evb_key *keys,
                         char *text)
{
    if (cells->type == CELL_SIGNED && cells->width == 8 && !cells->swapped)
        gather_as(*cells, CELL_SIGNED, 8, start, rows, keys, text);
    else if (cells->type == CELL_VIEW)
        gather_as(*cells, CELL_VIEW, 16, start, rows, keys, text);
    else if (cells->type == CELL_OFFSETS)
        gather_as(*cells, CELL_OFFSETS, cells->width, start, rows, keys, text);
    else
        return false;
    return true;
}

/* `mask` starts at the chunk's first row. */
static void gather(struct block *block, const struct chunk *chunk, const char *mask, size_t start,
                   size_t rows)
{
    const struct cells *cells = &chunk->cells, *values = values_of(chunk);
    size_t room = text_bytes(values);
    bool *nulls = block->nulls + block->rows;
    block->rows += rows;
    if (!mask && !cells->valid && !chunk->encoded &&
        gather_plain(cells, start, rows, block->keys + block->count,
                     block->text + block->count * room)) {
        memset(nulls, false, rows);
        block->count += rows;
        return;
    }
    for (size_t i = start; i < start + rows; i++) {
        size_t at = i;
        bool null = (mask && mask[i]) || is_null(cells, i);
        if (!null && chunk->encoded) {
            at = integer_at(cells, i);
            null = is_null(values, at);
        }
        *nulls++ = null;
        if (null)
            continue;
        block->keys[block->count] = key_at(values, at, block->text + block->count * room);
        block->count++;
    }
}

/* Where the reading of one column has come to. */
struct cursor {
    const struct column *column;
    const struct chunk *chunk;
    size_t chunk_start;
    struct block *block;
};

static size_t text_room(const struct column *column)
{
    return column->chunk_count ? text_bytes(values_of(column->chunks)) : 0;
}

static void read_block(struct cursor *at, size_t row, size_t stop)
{
    const char *mask = at->column->mask;
    at->block->rows = at->block->count = 0;
    while (row < stop) {
        while (row >= at->chunk_start + at->chunk->cells.count)
            at->chunk_start += at->chunk++->cells.count;
        size_t rows = Py_MIN(stop, at->chunk_start + at->chunk->cells.count) - row;
        gather(at->block, at->chunk, mask ? mask + at->chunk_start : NULL, row - at->chunk_start,
               rows);
        row += rows;
    }
}

/* A new block of the parts' rows, joined as tuples are. A row with a null part is a null. */
static struct block *join_blocks(const struct cursor *parts, size_t count)
{
    size_t rows = parts->block->rows, bytes = count * rows, taken[MOST_COLUMNS] = {0};
    for (size_t part = 0; part < count; part++)
        for (size_t i = 0; i < parts[part].block->count; i++)
            bytes += parts[part].block->keys[i].size;
    struct block *joined = malloc(sizeof *joined + bytes);
    if (!joined)
        return NULL;
    joined->rows = rows;
    joined->count = 0;
    char *next = joined->text;
    for (size_t row = 0; row < rows; row++) {
        char *start = next;
        bool null = false;
        for (size_t part = 0; part < count; part++) {
            const struct block *block = parts[part].block;
            evb_key key = block->nulls[row] ? (evb_key){"", 0} : block->keys[taken[part]++];
            null |= block->nulls[row];
            next = mempcpy(next, key.data, key.size);
            *next++ = PART_SEPARATOR;
        }
        joined->nulls[row] = null;
        if (!null)
            joined->keys[joined->count++] = (evb_key){start, (size_t)(next - start - 1)};
    }
    return joined;
}

static void scatter(const struct block *block, uint8_t *answers)
{
    if (block->count == block->rows) {
        memcpy(answers, block->answers, block->rows);
        return;
    }
    const bool *next = block->answers;
    for (size_t i = 0; i < block->rows; i++)
        answers[i] = block->nulls[i] ? NULL_ANSWER : *next++;
}

/* Returns the rows in a block, or 0 if memory ran out. Free the blocks in either case. */
static size_t start_cursors(const struct column *parts, size_t count, size_t rows,
                            struct cursor *cursors)
{
    size_t most = BLOCK_ROWS;
    for (size_t i = 0; i < count; i++)
        most = Py_MIN(most, BLOCK_TEXT_BYTES / (text_room(&parts[i]) + 1) + 1);
    for (size_t i = 0; i < count; i++) {
        size_t bytes = sizeof(struct block) + Py_MIN(most, rows) * text_room(&parts[i]);
        cursors[i] = (struct cursor){&parts[i], parts[i].chunks, 0, malloc(bytes)};
        most = cursors[i].block ? most : 0;
    }
    return most;
}

int feed_rows(const struct column *column, size_t start, size_t stop, block_call *call,
              void *target, uint8_t *answers)
{
    size_t count = Py_MAX(column->part_count, 1);
    struct cursor cursors[MOST_COLUMNS] = {0};
    size_t most =
        start_cursors(column->parts ? column->parts : column, count, stop - start, cursors);
    int code = most ? 0 : OUT_OF_MEMORY;
    /* Once even with no rows, so that a call that cannot work says so. */
    for (size_t row = start; most && (row == start || (row < stop && (!code || answers)));
         row += most) {
        size_t last = Py_MIN(stop, row + most);
        for (size_t i = 0; i < count; i++)
            read_block(&cursors[i], row, last);
        struct block *joined = count > 1 ? join_blocks(cursors, count) : NULL;
        struct block *block = joined ? joined : cursors->block;
        if (count > 1 && !joined && !code)
            code = OUT_OF_MEMORY;
        memset(block->answers, false, block->count);
        if (!code)
            code = call(target, block->keys, block->count, block->answers);
        if (answers)
            scatter(block, answers + row);
        free(joined);
    }
    for (size_t i = 0; i < count; i++)
        free(cursors[i].block);
    if (!most && answers)
        memset(answers + start, false, stop - start);
    return code;
}
