/* Looking keys up in the oldest `count` segments of a view, whatever its allow-list says. */
#ifndef EVB_CHECK_H
#define EVB_CHECK_H

#include "local/keys/keys.h"

/* As a batch_fn, and `keys` must be given. */
size_t check_segments(const struct view *view, unsigned count, uint64_t now_ms, const evb_key *keys,
                      struct hash *hashes, size_t key_count, bool *present);

static inline bool segments_hold(const struct view *view, unsigned count, uint64_t now_ms,
                                 struct hash hash)
{
    while (count-- > 0) {
        const struct segment *segment = view->segments[count];
        if (segment_live(view, count, now_ms) && segment->probe->check_hash(&segment->table, hash))
            return true;
    }
    return false;
}

#endif
