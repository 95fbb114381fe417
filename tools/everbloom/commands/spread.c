/* A batch's adds or checks, spread over the crew's threads. The answers are those of one call. */
#include "commands/stream.h"

#include <stdio.h>

enum {
    LEAST_SHARE_KEYS = 256,
    LEAST_INPUT_KEYS = 20000
};

struct spread {
    struct stream *stream;
    share_fn *work;
    const evb_key *keys; /* share after share */
    bool *answers;
    size_t starts[MAX_SHARES + 1];
    struct {
        int code;
        char text[PATH_MAX + 1024];
    } failures[MAX_SHARES];

    /* For adds, whose shares are not runs of the batch. */
    uint8_t share_of[BATCH_KEYS];
    uint16_t places[BATCH_KEYS];
    evb_key sorted_keys[BATCH_KEYS];
    bool sorted_answers[BATCH_KEYS];
};

/* A command has one stream, and only its main thread spreads batches. */
static struct spread spread;

static void work_on_share(void *unused, unsigned number)
{
    (void)unused;
    size_t first = spread.starts[number];
    int code =
        spread.work(&(struct share){spread.stream, number, spread.keys + first,
                                    spread.starts[number + 1] - first, spread.answers + first});
    if (code) /* each thread has its own last error */
        (void)snprintf(spread.failures[number].text, sizeof spread.failures[number].text, "%s",
                       evb_last_error());
    spread.failures[number].code = code;
}

static enum status work_on_all(struct stream *stream, unsigned shares, share_fn *work)
{
    spread.stream = stream;
    spread.work = work;
    crew_share(shares, work_on_share, NULL);
    for (unsigned share = 0; share < shares; share++)
        if (spread.failures[share].code)
            return fail("%s", spread.failures[share].text);
    return STATUS_OK;
}

/* A call to Redis is best as large as can be. */
static unsigned count_shares(const struct stream *stream, const struct batch *batch)
{
    return stream->keys >= LEAST_INPUT_KEYS && evb_store_is_local(stream->request->store)
               ? crew_shares(batch->count, LEAST_SHARE_KEYS)
               : 1;
}

static void cut_into_runs(struct stream *stream, const evb_key *keys, size_t count, unsigned shares)
{
    spread.keys = keys;
    spread.answers = stream->answers;
    for (unsigned share = 0; share <= shares; share++)
        spread.starts[share] = count * share / shares;
}

enum status spread_checks(struct stream *stream, const struct batch *batch, share_fn *check)
{
    unsigned shares = count_shares(stream, batch);
    cut_into_runs(stream, batch->keys, batch->count, shares);
    return work_on_all(stream, shares, check);
}

enum status spread_work(struct stream *stream, unsigned shares, share_fn *work)
{
    cut_into_runs(stream, spread.sorted_keys, 0, shares);
    return work_on_all(stream, shares, work);
}

/* Each share keeps its keys in their order. */
static void sort_by_share(const struct batch *batch, unsigned shares)
{
    size_t next[MAX_SHARES] = {0};
    size_t count = batch->count;
    for (size_t i = 0; i < count; i++)
        next[spread.share_of[i]]++;
    spread.starts[0] = 0;
    for (unsigned share = 0; share < shares; share++) {
        spread.starts[share + 1] = spread.starts[share] + next[share];
        next[share] = spread.starts[share];
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = next[spread.share_of[i]]++;
        spread.places[i] = (uint16_t)place;
        spread.sorted_keys[place] = batch->keys[i];
    }
}

enum status spread_adds(struct stream *stream, const struct batch *batch, unsigned shares,
                        share_fn *add)
{
    shares = shares ? shares : count_shares(stream, batch);
    if (shares == 1 || evb_divide_keys(stream->filter.handle, batch->keys, batch->count, shares,
                                       spread.share_of)) {
        cut_into_runs(stream, batch->keys, batch->count, 1); /* which meets any failure again */
        return work_on_all(stream, 1, add);
    }
    sort_by_share(batch, shares);
    spread.keys = spread.sorted_keys;
    spread.answers = spread.sorted_answers;
    enum status status = work_on_all(stream, shares, add);
    for (size_t i = 0, count = batch->count; i < count; i++)
        stream->answers[i] = spread.sorted_answers[spread.places[i]];
    return status;
}
