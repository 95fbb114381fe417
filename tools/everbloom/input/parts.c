/* Keys that are copied out of their record, and records that have none. */
#include "input/split.h"

bool append_parts(struct reader *reader, struct batch *batch, const evb_key *parts,
                  struct iovec record)
{
    char *key = batch->cells + batch->cells_used;
    size_t size = 0;
    for (size_t i = 0; i < reader->format.parts; i++) {
        if (size + (i > 0) + parts[i].size > MAX_KEY + i) { /* separators are not counted */
            refuse_long_key(reader, false);
            return false;
        }
        if (i)
            key[size++] = PART_SEPARATOR;
        if (parts[i].size)
            memcpy(key + size, parts[i].data, parts[i].size);
        size += parts[i].size;
    }
    if (reader->line <= WATCHED_LINES)
        watch_numbers(reader, parts, reader->format.parts);
    batch->cells_used += size;
    batch_append(batch, (evb_key){key, size}, record.iov_base, record.iov_len);
    return true;
}

void skip_keyless(struct reader *reader, evb_key text)
{
    struct findings *findings = &reader->findings;
    if (!findings->keyless.count)
        (void)snprintf(findings->keyless_text, sizeof findings->keyless_text, "%.*s",
                       (int)text.size, (const char *)text.data);
    tally_line(&findings->keyless, reader->line);
}
