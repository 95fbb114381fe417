#include "commands/gather.h"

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
    if (!is_local(stream->request->store) || info->kind != EVB_FIXED ||
        info->bytes > MAX_FILTER_BYTES || stream->input_bytes < MIN_INPUT_BYTES)
        return false;
    size_t record_bytes = 0;
    for (size_t i = 0; i < first->count; i++)
        record_bytes += first->records[i].iov_len;
    double keys = (double)stream->input_bytes * (double)first->count / (double)record_bytes;
    return keys * MAX_FILTER_BYTES_PER_KEY >= (double)info->bytes;
}

int add_or_gather(struct stream *stream, const struct batch *batch)
{
    evb_filter *filter = stream->filter.handle;
    /* Plain adds need no buffer, and report whatever else keeps a loader from opening. */
    if (stream->keys == batch->count && gathering_pays(stream, batch))
        (void)evb_loader_open(filter, BUFFER_BYTES, &stream->gatherer);
    if (stream->gatherer) {
        int code = evb_loader_add(stream->gatherer, batch->keys, batch->count);
        if (code != EVB_DROPPED)
            return code;
        /* Earlier keys count as added before the swap. After a real drop the add below fails. */
        (void)evb_loader_close(stream->gatherer);
        stream->gatherer = NULL;
    }
    return evb_add_many(filter, batch->keys, batch->count, NULL);
}

int finish_gathering(struct stream *stream)
{
    int code = evb_loader_close(stream->gatherer);
    stream->gatherer = NULL;
    /* A loader takes a swap for a drop, but the handle can tell them apart. */
    return code == EVB_DROPPED ? evb_count(stream->filter.handle, NULL, NULL) : code;
}
