/*
 * The input is a long allow-list's file. Searches trust nothing past its head, and once it is
 * verified its keys can be walked.
 */
#include "layout/hash.h"
#include "local/storage/allow_index.h"
#include "target.h"

/* The file's head, in words. */
enum {
    PREFILTER_WORDS = 2,
    COUNT,
    KEY_BYTES,
    SUMS,
    HEAD_CHECKSUM = SUMS + 3,
    HEAD_WORDS
};

/* Makes the sizes add up to the file's, and puts the checksums right. */
static void make_plausible(uint64_t *words, size_t size)
{
    size_t left = size - (HEAD_WORDS + 1) * sizeof *words;
    memcpy(words, "EVBALLOW", sizeof *words);
    words[1] %= 4;
    words[PREFILTER_WORDS] = 1;
    words[COUNT] %= left / sizeof(struct allowed_slot) + 1;
    words[KEY_BYTES] = left - words[COUNT] * sizeof(struct allowed_slot);
    const size_t sizes[] = {sizeof *words, left - words[KEY_BYTES], words[KEY_BYTES]};
    const char *part = (const char *)(words + HEAD_WORDS);
    for (size_t i = 0; i < 3; part += sizes[i++])
        words[SUMS + i] = checksum(part, sizes[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t *words = malloc(size + 1);
    if (!words)
        abort();
    memcpy(words, data, size);
    if (size >= (HEAD_WORDS + 1) * sizeof *words) {
        if (size % 4)
            make_plausible(words, size);
        words[HEAD_CHECKSUM] = checksum(words, HEAD_CHECKSUM * sizeof *words);
    }
    struct path path = path_in(".", "list.allow");
    write_file(path.text, words, size);
    free(words);
    struct allow_index index = {0};
    if (allow_index_map(&index, path))
        return 0;
    const struct hasher hasher = {.fold_case = size % 2};
    for (size_t i = 0; i < index.keys.count; i++)
        (void)allow_index_search(&index, &hasher, (struct hash){.cells = index.slots[i].hash},
                                 (evb_key){"key", i % 4});
    bool whole = allow_index_verify(&index, path) == 0;
    for (size_t at = 0; whole && at < index.keys.size;) {
        (void)keylist_next(&index.keys, &at);
        assert(at <= index.keys.size);
    }
    allow_index_free(&index);
    return 0;
}
