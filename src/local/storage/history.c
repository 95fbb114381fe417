#include "local/storage/history.h"

#include <string.h>

#include "base/sys.h"

uint64_t history_commits(const struct history *history)
{
    return history->length ? history->epochs[history->length - 1].commits : 0;
}

int history_start_epoch(struct history *history, uint64_t commits)
{
    struct epoch epoch = {.commits = history_commits(history)};
    epoch.commits = commits > epoch.commits ? commits : epoch.commits;
    if (history->length == MAX_EPOCHS)
        memmove(history->epochs, history->epochs + 1, --history->length * sizeof epoch);
    int code = sys_random(&epoch.id);
    history->epochs[history->length++] = epoch;
    return code;
}

int history_advance(struct history *history, uint64_t identity)
{
    int code = history->length && history->home == identity ? 0 : history_start_epoch(history, 0);
    history->home = identity;
    history->epochs[history->length - 1].commits++;
    return code;
}

static const struct epoch *find_epoch(const struct history *history, uint64_t id)
{
    for (uint64_t i = 0; i < history->length; i++)
        if (history->epochs[i].id == id)
            return &history->epochs[i];
    return NULL;
}

bool history_copied_since(const struct history *history, uint64_t id, uint64_t copied_ms)
{
    uint64_t i = history->length;
    while (i && history->epochs[i - 1].id != id && !history->epochs[i - 1].copied_ms)
        i--;
    return !i || history->epochs[i - 1].id != id || history->epochs[i - 1].copied_ms != copied_ms;
}

const char *history_for_copy(struct history *source, uint64_t identity, const struct history *copy)
{
    const struct epoch *copied = copy->length ? &copy->epochs[copy->length - 1] : NULL;
    if (source->length && source->home == identity) {
        /* The original is later than any copy of it, whatever the clock says. */
        uint64_t now = sys_now_ms();
        source->epochs[source->length - 1].copied_ms =
            copied && copied->copied_ms >= now ? copied->copied_ms + 1 : now;
    }
    source->home = 0;
    if (!copied)
        return NULL;
    const struct epoch *seen = find_epoch(source, copied->id);
    for (uint64_t i = 0; !seen && i < copy->length; i++)
        if (find_epoch(source, copy->epochs[i].id))
            return "the copy has changes of its own, which would be lost; mirror into a new "
                   "directory";
    if (!seen)
        return "that directory holds a different store, which would be lost; mirror into a new "
               "directory";
    bool older = seen->commits < copied->commits ||
                 (seen->commits == copied->commits && seen->copied_ms < copied->copied_ms);
    return older ? "the copy is newer than this store; keep it, and mirror into a new directory"
                 : NULL;
}
