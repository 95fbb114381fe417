#include "commands/stream.h"

#include "commands/capacity.h"
#include "commands/progress.h"
#include "common/clock.h"
#include "common/crew.h"
#include "common/stop.h"
#include "common/units.h"
#include "input/feed.h"
#include "output/output.h"

enum {
    FIRST_RECORD_MS = 2000,
    IDLE_MS = 1000,
    TRICKLE_KEYS = 1000, /* fewer keys than this do not end an idle spell */
    OVER_CAPACITY_MS = 2000,
    /* A disk streams about this much in the time of one random read. */
    BYTES_PER_SEEK = 128 * 1024,
    LONG_INPUT_KEYS = 10000
};

/* What is watched between batches. */
struct watch {
    struct progress progress;

    bool warmed;
    uint64_t over_since_ms;
    bool warned;

    uint64_t idle_ms;
    uint64_t keys_before_idle;
    uint64_t keys_flushed;
};

/* Waiting a little lets a run that is about to end warn with its final error rate. */
static void watch_capacity(const struct stream *stream, const struct action *action,
                           struct watch *watch, uint64_t now)
{
    if (!is_past_capacity(&stream->filter))
        watch->over_since_ms = 0;
    else if (!watch->over_since_ms)
        watch->over_since_ms = now;
    else if (now - watch->over_since_ms >= OVER_CAPACITY_MS) {
        watch->warned = warn_if_over_capacity(&stream->filter, action->adds ? EVB_READ_BITS : 0);
        watch->over_since_ms = now;
    }
}

static void tick(const struct stream *stream, const struct action *action, struct watch *watch)
{
    if (!progress_tick(&watch->progress))
        return;
    if ((action->adds || action->checks) && stream->keys && !watch->warned)
        watch_capacity(stream, action, watch, now_ms());
    draw_reading(&watch->progress, stream->keys);
}

/* Gathered keys are invisible to others, so they must not wait for a slow input to end. */
static enum status flush_if_idle(struct stream *stream, struct watch *watch, uint64_t waited_ms)
{
    watch->idle_ms += waited_ms;
    if (stream->keys - watch->keys_before_idle >= TRICKLE_KEYS) {
        watch->keys_before_idle = stream->keys;
        watch->idle_ms = 0;
    }
    if (watch->idle_ms < IDLE_MS || watch->keys_flushed == stream->keys)
        return STATUS_OK;
    watch->keys_flushed = watch->keys_before_idle = stream->keys;
    watch->idle_ms = 0;
    return status_of(evb_loader_flush(stream->loader, NULL));
}

static enum status take_batch(struct stream *stream, const struct action *action,
                              struct watch *watch, const struct batch *batch)
{
    watch->progress.bytes_read += batch->bytes_read;
    if (batch->header.iov_len && action->prints)
        return action->header_label ? write_labelled(action->header_label, &batch->header, 1)
                                    : write_records(&batch->header, 1, NULL, true);
    stream->keys += batch->count;
    if (action->warms && !watch->warmed && !stream->loader && stream->keys >= LONG_INPUT_KEYS &&
        stream->keys >= stream->filter.info->bytes / BYTES_PER_SEEK) {
        (void)evb_warm(stream->filter.handle); /* only a hint */
        watch->warmed = true;
    }
    return batch->count ? action->apply(stream, batch) : STATUS_OK;
}

static struct feed *start_reading(const struct stream *stream, const struct action *action)
{
    return feed_start(stream->request, action->commit   ? FEED_WHOLE
                                       : action->prints ? FEED_PRINTED
                                                        : FEED_PLAIN);
}

static uint64_t patience_ms(const struct stream *stream, uint64_t now)
{
    uint64_t due = stream->pause_due_ms;
    if (!due || due > now + TICK_MS)
        return TICK_MS;
    return due > now ? due - now : 0;
}

/* Reading starts here, unless `feed` has already. */
static enum status pump(struct stream *stream, const struct action *action, struct watch *watch,
                        struct feed *feed)
{
    if (!feed && !(feed = start_reading(stream, action)))
        return STATUS_ERROR;
    enum status status = STATUS_OK;
    const struct batch *batch;
    for (uint64_t asked = now_ms(); !status && feed_next(feed, patience_ms(stream, asked), &batch);
         asked = now_ms()) {
        uint64_t waited_ms = now_ms() - asked;
        if (batch)
            status = take_batch(stream, action, watch, batch);
        else if (action->pause)
            status = status_of(action->pause(stream));
        if (!status && stream->loader)
            status = flush_if_idle(stream, watch, waited_ms);
        if (!status)
            tick(stream, action, watch);
    }
    return worse(status, feed_finish(feed));
}

/* Also after an error: the keys before it were accepted, and dedup has printed them. */
static int write_back(struct stream *stream, const struct action *action, struct watch *watch)
{
    int code = 0;
    if (action->syncs && progress_shows(&watch->progress))
        show_progress("writing to disk");
    if (action->finish)
        code = action->finish(stream);
    if (stream->loader) {
        uint64_t bytes = 0;
        code = evb_loader_flush(stream->loader, &bytes);
        int close_code = evb_loader_close(stream->loader);
        code = code ? code : close_code;
        if (!code)
            say("bulk load of %s: %s written", counted(stream->keys, "key").text,
                readable_bytes(bytes).text);
    }
    if (!code && action->syncs && !given(stream->request, OPT_NO_SYNC))
        code = evb_sync(stream->filter.handle);
    return code;
}

/*
 * Input that is refused at once should leave no empty filter, which the corrected command might
 * not accept. But others may be waiting for the filter of a pipe that has nothing to say yet.
 */
static bool tries_input_first(const struct stream *stream)
{
    const struct request *request = stream->request;
    return (stream->input_bytes || request->format.parts) && would_create(request);
}

static void run_on_crew(void *unused, unsigned shares, evb_share_fn *work, void *job)
{
    (void)unused;
    crew_share(shares, work, job);
}

/* A call to Redis is best as large as can be. */
static enum status lend_threads(const struct stream *stream)
{
    return evb_store_is_local(stream->request->store)
               ? status_of(evb_use_threads(stream->filter.handle, crew_size(), run_on_crew, NULL))
               : STATUS_OK;
}

/* A command that has no --threads to hold it back keeps to a reader and a worker. */
static unsigned threads_for(const struct request *request, const struct action *action)
{
    if (request->key_count)
        return 1;
    if (action->adds || action->checks)
        return (unsigned)request->threads;
    return usable_cores() > 1 ? 2 : 1;
}

enum status run_stream(struct stream *stream, const struct action *action)
{
    const struct request *request = stream->request;
    struct feed *feed = NULL;
    crew_allow(threads_for(request, action));
    if (check_inputs(request, action->prints, &stream->input_bytes) ||
        (tries_input_first(stream) && !(feed = start_reading(stream, action))))
        return STATUS_ERROR;
    if ((feed && feed_fails_at_once(feed, FIRST_RECORD_MS)) ||
        open_filter(request, request->operands[0], 0, &stream->filter) || lend_threads(stream) ||
        (action->begin && action->begin(stream))) {
        if (feed)
            (void)feed_finish(feed);
        return close_filter(&stream->filter, STATUS_ERROR);
    }
    struct watch watch = {.progress = progress_start(request, action->prints, stream->input_bytes)};
    if (action->checks && misses_error_rate(stream->filter.info))
        watch.warned = warn_if_over_capacity(&stream->filter, 0);

    enum status status = pump(stream, action, &watch, feed);
    if (action->commit && (status || stop_signalled()))
        say("the input was not read to its end, so nothing was changed");
    else if (action->commit)
        status = action->commit(stream);
    int code = write_back(stream, action, &watch);
    if (code != EVB_DROPPED || !status) /* a drop was reported when it stopped the stream */
        status = worse(status, status_of(code));
    if (action->adds && stream->keys && !watch.warned && !code)
        (void)warn_if_over_capacity(&stream->filter, EVB_READ_BITS);
    show_progress(NULL);
    return close_filter(&stream->filter, status);
}

void note_unchanged(const struct stream *stream, const char *reason)
{
    if (stream->hits < stream->keys)
        say("nothing changed for %s of %s: %s '%s'", grouped(stream->keys - stream->hits).text,
            counted(stream->keys, "key").text, reason, stream->request->operands[0]);
}
