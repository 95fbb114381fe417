/* Keys that are copied out of their record, and records that have none. */
#include "input/split.h"

bool join_parts(const evb_key *parts, size_t count, size_t most, char *key, size_t *size)
{
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (i)
            key[used++] = PART_SEPARATOR;
        if (used + parts[i].size > most + i)
            return false;
        if (parts[i].size)
            memcpy(key + used, parts[i].data, parts[i].size);
        used += parts[i].size;
    }
    *size = used;
    return true;
}

bool append_parts(struct reader *reader, struct batch *batch, const evb_key *parts,
                  struct iovec record)
{
    char *key = batch->cells + batch->cells_used;
    size_t size = 0;
    if (!join_parts(parts, reader->format.parts, MAX_KEY, key, &size)) {
        refuse_long_key(reader, false);
        return false;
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
