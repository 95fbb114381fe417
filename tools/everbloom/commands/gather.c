/* Adds through a loader, or in larger batches, where that is faster. The results are the same. */
#include "commands/stream.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

/* Each pass visits the whole filter, so it pays only with many keys for the filter's size. */
enum {
    BUFFER_BYTES = 64 << 20,
    MAX_FILTER_BYTES = 128 << 20,
    MAX_FILTER_BYTES_PER_KEY = 16,
    MIN_INPUT_BYTES = 4 << 20
};

/* A pipe has no size, so it never qualifies: its keys must show at once. */
static bool gathering_pays(const struct stream *stream, const struct batch *first)
{
    const evb_info *info = stream->filter.info;
    if (!evb_store_is_local(stream->request->store) || info->kind != EVB_FIXED ||
        info->bytes > MAX_FILTER_BYTES || stream->input_bytes < MIN_INPUT_BYTES)
        return false;
    size_t record_bytes = 0;
    for (size_t i = 0; i < first->count; i++)
        record_bytes += first->records[i].iov_len;
    double keys = (double)stream->input_bytes * (double)first->count / (double)record_bytes;
    return keys * MAX_FILTER_BYTES_PER_KEY >= (double)info->bytes;
}

static int add_now(struct stream *stream, const evb_key *keys, size_t count)
{
    if (stream->gatherer) {
        int code = evb_loader_add(stream->gatherer, keys, count);
        if (code != EVB_DROPPED)
            return code;
        /* Earlier keys count as added before the swap. After a real drop the add below fails. */
        (void)evb_loader_close(stream->gatherer);
        stream->gatherer = NULL;
    }
    return evb_add_many(stream->filter.handle, keys, count, NULL);
}

/*
 * A call that takes keys off a long allow-list may write all of it anew. So while calls do that,
 * keys are held back, and each call gets twice as many as the last. No key waits for longer than
 * the last call took, so those of a slow pipe still show at once. Untouched memory costs nothing.
 */
enum {
    LONG_ALLOW_LIST = 50000,
    MOST_HELD_KEYS = 4 << 20,
    MOST_HELD_BYTES = 128 << 20
};

struct held {
    size_t wanted; /* keys for the next call; 0 if none are to be held */
    uint64_t last_call_ms;
    size_t count;
    size_t size;
    evb_key keys[MOST_HELD_KEYS];
    char bytes[MOST_HELD_BYTES];
};

static bool hold(struct stream *stream, const struct batch *batch)
{
    struct held *held = stream->context;
    if (!held || !held->wanted)
        return false;
    size_t size = 0;
    for (size_t i = 0; i < batch->count; i++)
        size += batch->keys[i].size;
    if (size > MOST_HELD_BYTES - held->size || batch->count > MOST_HELD_KEYS - held->count)
        return false;
    if (!held->count)
        stream->pause_due_ms = now_ms() + held->last_call_ms;
    for (const evb_key *key = batch->keys; key < batch->keys + batch->count; key++) {
        held->keys[held->count++] = (evb_key){held->bytes + held->size, key->size};
        if (key->size)
            memcpy(held->bytes + held->size, key->data, key->size);
        held->size += key->size;
    }
    return true;
}

static int add_and_watch(struct stream *stream, const evb_key *keys, size_t count)
{
    uint64_t before = 0;
    uint64_t after = 0;
    uint64_t began_ms = now_ms();
    (void)evb_generation(stream->filter.handle, &before);
    int code = add_now(stream, keys, count);
    if (code)
        return code;
    bool edited = !evb_generation(stream->filter.handle, &after) && after != before;
    if (edited && !stream->context)
        stream->context = calloc(1, sizeof(struct held)); /* without it, adds are only slower */
    struct held *held = stream->context;
    if (held) {
        held->wanted = edited ? 2 * count : 0;
        held->last_call_ms = now_ms() - began_ms;
    }
    return 0;
}

int add_held_keys(struct stream *stream)
{
    struct held *held = stream->context;
    if (!held || !held->count)
        return 0;
    size_t count = held->count;
    held->count = held->size = 0;
    stream->pause_due_ms = 0;
    return add_and_watch(stream, held->keys, count);
}

int add_or_gather(struct stream *stream, const struct batch *batch)
{
    /* Plain adds need no buffer, and report whatever else keeps a loader from opening. */
    if (stream->keys == batch->count && gathering_pays(stream, batch))
        (void)evb_loader_open(stream->filter.handle, BUFFER_BYTES, &stream->gatherer);
    if (stream->filter.info->allowed <= LONG_ALLOW_LIST)
        return add_now(stream, batch->keys, batch->count);
    if (hold(stream, batch)) {
        const struct held *held = stream->context;
        bool waits = held->count < held->wanted && now_ms() < stream->pause_due_ms;
        return waits ? 0 : add_held_keys(stream);
    }
    int code = add_held_keys(stream);
    return code || hold(stream, batch) ? code : add_and_watch(stream, batch->keys, batch->count);
}

int finish_gathering(struct stream *stream)
{
    int held_code = add_held_keys(stream);
    free(stream->context);
    stream->context = NULL;
    int code = evb_loader_close(stream->gatherer);
    stream->gatherer = NULL;
    if (held_code)
        return held_code;
    /* A loader takes a swap for a drop, but the handle can tell them apart. */
    return code == EVB_DROPPED ? evb_count(stream->filter.handle, NULL, NULL) : code;
}
