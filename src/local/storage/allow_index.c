#include "local/storage/allow_index.h"

#include <stdlib.h>
#include <string.h>

#include "format/versions.h"
#include "layout/hash.h"

enum {
    KEYS_PER_PREFILTER_WORD = 4
};

static const char MAGIC[8] = {'E', 'V', 'B', 'A', 'L', 'L', 'O', 'W'};

/* Then come the prefilter, the slots and the keys. */
struct file_head {
    char magic[8];
    uint32_t version;
    uint32_t unused;
    uint64_t prefilter_words;
    uint64_t count;
    uint64_t key_bytes;
    uint64_t sums[3]; /* of those three parts */
    uint64_t checksum;
};

static int compare_slots(const void *first, const void *second)
{
    const struct allowed_slot *a = first;
    const struct allowed_slot *b = second;
    if (a->hash == b->hash)
        return (a->at > b->at) - (a->at < b->at);
    return a->hash > b->hash ? 1 : -1;
}

static void sort_run(struct allowed_slot *slots, size_t count)
{
    if (count > 32) {
        qsort(slots, count, sizeof *slots, compare_slots);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct allowed_slot slot = slots[i];
        size_t to = i;
        for (; to && slots[to - 1].hash > slot.hash; to--)
            slots[to] = slots[to - 1];
        slots[to] = slot;
    }
}

/*
 * Hashes are evenly spread, so their top bits put each slot in a run of a few. A run is long only
 * if a key is given many times.
 */
static int sort_slots(struct allow_index *index, size_t runs)
{
    size_t count = index->keys.count;
    size_t *ends = calloc(runs + 1, sizeof *ends);
    struct allowed_slot *sorted = calloc(count, sizeof *sorted);
    if (!ends || !sorted) {
        free(ends);
        free(sorted);
        return fail_memory();
    }
    for (size_t i = 0; i < count; i++)
        ends[high_product(index->slots[i].hash, runs) + 1]++;
    for (size_t run = 1; run < runs; run++)
        ends[run] += ends[run - 1];
    for (size_t i = 0; i < count; i++)
        sorted[ends[high_product(index->slots[i].hash, runs)]++] = index->slots[i];
    for (size_t run = 0, start = 0; run < runs; start = ends[run++])
        sort_run(sorted + start, ends[run] - start);
    free(ends);
    free(index->slots);
    index->slots = sorted;
    return 0;
}

static int allocate(struct allow_index *index, size_t count)
{
    size_t words = 64;
    while (words * KEYS_PER_PREFILTER_WORD < count)
        words *= 2;
    index->prefilter_mask = words - 1;
    index->prefilter = calloc(words, sizeof *index->prefilter);
    index->slots = malloc(count * sizeof *index->slots);
    return index->prefilter && index->slots ? 0 : fail_memory();
}

int allow_index_build(struct allow_index *index, const struct hasher *hasher)
{
    size_t count = index->keys.count;
    int code = count ? allocate(index, count) : 0;
    if (code || !count)
        return code;
    for (size_t i = 0, at = 0; i < count; i++) {
        index->slots[i].at = at;
        evb_key key = keylist_next(&index->keys, &at);
        struct hash hash = hash_key(hasher, key.data, key.size);
        index->slots[i].hash = hash.cells;
        *prefilter_word(index, hash) |= prefilter_bits(hash);
    }
    return sort_slots(index, index->prefilter_mask + 1);
}

void allow_index_free(struct allow_index *index)
{
    if (index->map) {
        sys_unmap(index->map, index->map_bytes);
        return;
    }
    free(index->prefilter);
    free(index->slots);
    free(index->keys.bytes);
}

/* The bytes decide, as a key that only shares a listed key's hash must stay present. */
static bool same_key(const struct hasher *hasher, evb_key a, evb_key b)
{
    const unsigned char *first = a.data;
    const unsigned char *second = b.data;
    bool same = a.size == b.size;
    for (size_t i = 0; same && i < a.size; i++)
        same = first[i] == second[i] ||
               (hasher->fold_case && fold_ascii(first[i]) == fold_ascii(second[i]));
    return same;
}

/* The first slot whose hash is no lower. It is near the place that an even spread would give. */
static size_t first_slot_from(const struct allow_index *index, uint64_t hash)
{
    const struct allowed_slot *slots = index->slots;
    size_t count = index->keys.count;
    size_t low = high_product(hash, count);
    size_t high = low;
    for (size_t step = 32; low && slots[low - 1].hash >= hash; step *= 2)
        low -= step < low ? step : low;
    for (size_t step = 32; high < count && slots[high].hash < hash; step *= 2)
        high += step < count - high ? step : count - high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slots[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct allowed_slot *allow_index_search(const struct allow_index *index,
                                              const struct hasher *hasher, struct hash hash,
                                              evb_key key)
{
    size_t low = first_slot_from(index, hash.cells);
    for (; low < index->keys.count && index->slots[low].hash == hash.cells; low++) {
        size_t at = index->slots[low].at;
        if (keylist_has_key_at(&index->keys, at) &&
            same_key(hasher, keylist_next(&index->keys, &at), key))
            return &index->slots[low];
    }
    return NULL;
}

/* An index that is read in the order of its hashes. */
struct cursor {
    const struct allow_index *index;
    size_t next;
};

static const struct allowed_slot *next_slot(const struct cursor *cursor)
{
    return cursor->next < cursor->index->keys.count ? &cursor->index->slots[cursor->next] : NULL;
}

static bool passes_key(struct cursor *cursor, const struct hasher *hasher, uint64_t hash,
                       evb_key key)
{
    while (next_slot(cursor) && next_slot(cursor)->hash < hash)
        cursor->next++;
    return next_slot(cursor) && next_slot(cursor)->hash == hash &&
           allow_index_search(cursor->index, hasher, (struct hash){.cells = hash}, key);
}

int allow_index_merge(struct allow_index *merged, const struct hasher *hasher,
                      const struct allow_merge *parts, size_t count)
{
    struct cursor from[] = {{parts->filed, 0}, {parts->recorded, 0}, {parts->added, 0}};
    struct cursor removed = {parts->removed, 0};
    struct cursor taken_off = {parts->taken_off, 0};
    int code = count ? allocate(merged, count) : 0;
    while (!code && merged->keys.count < count) {
        struct cursor *least = NULL;
        for (struct cursor *cursor = from; cursor < from + 3; cursor++)
            if (next_slot(cursor) && (!least || next_slot(cursor)->hash < next_slot(least)->hash))
                least = cursor;
        struct allowed_slot slot = least ? *next_slot(least) : (struct allowed_slot){0};
        if (!least || !keylist_has_key_at(&least->index->keys, slot.at))
            return fail(EVB_DAMAGED, "its allow-list is damaged; " RUN_REPAIR);
        least->next++;
        evb_key key = keylist_next(&least->index->keys, &slot.at);
        if ((least == from && passes_key(&removed, hasher, slot.hash, key)) ||
            passes_key(&taken_off, hasher, slot.hash, key))
            continue;
        struct hash hash = {.cells = slot.hash};
        *prefilter_word(merged, hash) |= prefilter_bits(hash);
        merged->slots[merged->keys.count] = (struct allowed_slot){slot.hash, merged->keys.size};
        code = keylist_append(&merged->keys, key);
    }
    return code;
}

struct parts {
    evb_key part[3];
};

static struct parts parts_of(const struct allow_index *index)
{
    return (struct parts){
        {{index->prefilter, (index->prefilter_mask + 1) * sizeof *index->prefilter},
         {index->slots, index->keys.count * sizeof *index->slots},
         {index->keys.bytes, index->keys.size}}};
}

int allow_index_write(const struct allow_index *index, struct path path)
{
    struct parts parts = parts_of(index);
    struct file_head head = {.version = ALLOW_FILE_VERSION,
                             .prefilter_words = index->prefilter_mask + 1,
                             .count = index->keys.count,
                             .key_bytes = index->keys.size};
    memcpy(head.magic, MAGIC, sizeof MAGIC);
    uint64_t size = sizeof head + parts.part[0].size + parts.part[1].size + parts.part[2].size;
    struct file file;
    int code = sys_open(&file, path, O_RDWR | O_CREAT | O_EXCL);
    if (code)
        return code;
    code = sys_allocate(&file, 0, size);
    for (size_t i = 0, offset = sizeof head; !code && i < 3; offset += parts.part[i++].size) {
        head.sums[i] = checksum(parts.part[i].data, parts.part[i].size);
        code = sys_write_at(&file, parts.part[i].data, parts.part[i].size, offset);
    }
    head.checksum = checksum(&head, offsetof(struct file_head, checksum));
    if (!code && !(code = sys_write_at(&file, &head, sizeof head, 0)))
        code = sys_sync(&file);
    sys_close(&file.fd);
    if (code)
        (void)sys_unlink(path.text);
    return code;
}

static int fail_damaged(const struct path *path)
{
    return fail(EVB_DAMAGED, "%s is damaged; " RUN_REPAIR, path->text);
}

static int map_checked(struct allow_index *index, const struct file *file)
{
    struct file_head head;
    struct stat status;
    int code = sys_read_at(file, &head, sizeof head, 0);
    if (code || (code = sys_stat_file(file, &status)))
        return code;
    bool whole = memcmp(head.magic, MAGIC, sizeof MAGIC) == 0 &&
                 head.checksum == checksum(&head, offsetof(struct file_head, checksum));
    if (whole && head.version > ALLOW_FILE_VERSION)
        return fail_version(file->path.text, head.version, true);
    uint64_t size = (uint64_t)status.st_size;
    uint64_t words = head.prefilter_words;
    if (!whole || !words || words & (words - 1) || words > size || head.count > size ||
        head.key_bytes > size ||
        size != sizeof head + words * sizeof(uint64_t) + head.count * sizeof *index->slots +
                    head.key_bytes)
        return fail_damaged(&file->path);
    void *map = NULL;
    if ((code = sys_map(file, size, false, &map)))
        return code;
    uint64_t *prefilter = (uint64_t *)((struct file_head *)map + 1);
    struct allowed_slot *slots = (struct allowed_slot *)(prefilter + words);
    *index = (struct allow_index){
        prefilter, words - 1, slots, {(char *)(slots + head.count), head.key_bytes, 0, head.count},
        map,       size};
    return 0;
}

int allow_index_map(struct allow_index *index, struct path path)
{
    struct file file;
    int code = sys_open(&file, path, O_RDONLY);
    if (code)
        return errno == ENOENT ? fail(EVB_DAMAGED, "%s is missing; " RUN_REPAIR, path.text) : code;
    code = map_checked(index, &file);
    sys_close(&file.fd);
    return code;
}

int allow_index_verify(const struct allow_index *index, struct path path)
{
    const struct file_head *head = index->map;
    struct parts parts = parts_of(index);
    bool whole = true;
    for (size_t i = 0; i < 3; i++)
        whole &= head->sums[i] == checksum(parts.part[i].data, parts.part[i].size);
    size_t count = 0;
    size_t at = 0;
    for (; whole && keylist_has_key_at(&index->keys, at); count++)
        (void)keylist_next(&index->keys, &at);
    return whole && at == index->keys.size && count == index->keys.count ? 0 : fail_damaged(&path);
}
