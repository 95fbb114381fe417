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

int allow_index_build(struct allow_index *index, const struct hasher *hasher)
{
    size_t count = index->keys.count;
    if (count == 0)
        return 0;
    size_t words = 64;
    while (words * KEYS_PER_PREFILTER_WORD < count)
        words *= 2;
    index->prefilter_mask = words - 1;
    index->prefilter = calloc(words, sizeof *index->prefilter);
    index->slots = malloc(count * sizeof *index->slots);
    if (!index->prefilter || !index->slots)
        return fail_memory();
    for (size_t i = 0, at = 0; i < count; i++) {
        index->slots[i].at = at;
        evb_key key = keylist_next(&index->keys, &at);
        struct hash hash = hash_key(hasher, key.data, key.size);
        index->slots[i].hash = hash.cells;
        *prefilter_word(index, hash) |= prefilter_bits(hash);
    }
    qsort(index->slots, count, sizeof *index->slots, compare_slots);
    return 0;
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

const struct allowed_slot *allow_index_search(const struct allow_index *index,
                                              const struct hasher *hasher, struct hash hash,
                                              evb_key key)
{
    size_t low = 0;
    for (size_t high = index->keys.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->slots[middle].hash < hash.cells)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < index->keys.count && index->slots[low].hash == hash.cells; low++) {
        size_t at = index->slots[low].at;
        if (keylist_has_key_at(&index->keys, at) &&
            same_key(hasher, keylist_next(&index->keys, &at), key))
            return &index->slots[low];
    }
    return NULL;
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
    return fail(EVB_DAMAGED, "%s is damaged; run repair", path->text);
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
        return errno == ENOENT ? fail(EVB_DAMAGED, "%s is missing; run repair", path.text) : code;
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
