/* build: a static filter from a whole list. Only a list that was read to its end gets the name. */
#include <stdio.h>

#include "commands/commands.h"
#include "commands/distinct.h"
#include "commands/filter.h"
#include "commands/progress.h"
#include "common/crew.h"
#include "common/stop.h"
#include "common/units.h"
#include "input/feed.h"

enum {
    STOPPED = -1
};

struct job {
    const struct request *request;
    evb_builder *builder;
    struct distinct *distinct; /* with --at-least */
    struct progress progress;
    bool spilled;
};

static const char *const SPILL_ACCOUNT =
    "up to 10 bytes for each key read (20 at error rates below 5.4e-6)";

static void note_spill(struct job *job, const evb_build_state *state)
{
    if (job->spilled || !state->temporary_bytes)
        return;
    job->spilled = true;
    say("note: the keys no longer fit in memory (see --buffer), so temporary files in %s will take "
        "%s",
        evb_store_location(job->request->store), SPILL_ACCOUNT);
}

static enum status status_of_build(const struct job *job, int code)
{
    if (code != EVB_NO_SPACE)
        return status_of(code);
    const evb_build_state *state = evb_builder_state(job->builder);
    return fail("%s. A build needs room for the new filter and, unless the keys fit in --buffer, "
                "temporary space of %s; it had read %s and used %s of that",
                evb_last_error(), SPILL_ACCOUNT, counted(state->keys_given, "key").text,
                readable_bytes(state->temporary_bytes).text);
}

static enum status read_list(struct job *job)
{
    crew_allow(job->request->key_count ? 1 : 0);
    struct feed *feed = feed_start(job->request, FEED_WHOLE);
    if (!feed)
        return STATUS_ERROR;
    const evb_build_state *state = evb_builder_state(job->builder);
    enum status status = STATUS_OK;
    const struct batch *batch;
    while (!status && feed_next(feed, TICK_MS, &batch)) {
        if (batch) {
            job->progress.bytes_read += batch->bytes_read;
            if (job->distinct)
                distinct_add(job->distinct, batch->keys, batch->count);
            int code = evb_builder_add(job->builder, batch->keys, batch->count);
            note_spill(job, state);
            status = status_of_build(job, code);
        }
        if (!status && progress_tick(&job->progress))
            draw_reading(&job->progress, state->keys_given);
    }
    return worse(status, feed_finish(feed));
}

static int on_progress(void *context, const evb_build_state *state)
{
    struct job *job = context;
    note_spill(job, state);
    if (progress_tick(&job->progress) && progress_shows(&job->progress)) {
        char line[256];
        (void)snprintf(line, sizeof line, "building: %d%%, %s written, %s of temporary space",
                       (int)(100 * state->done), readable_bytes(state->bytes_written).text,
                       readable_bytes(state->temporary_bytes).text);
        show_progress(line);
    }
    return stop_signalled() ? STOPPED : 0;
}

/* A pipe whose writer failed ends like any other, so its size is the only sign. */
static void warn_of_short_list(const char *name, const evb_info *old, const evb_info *next)
{
    if (next && !next->capacity)
        say("warning: the input had no keys, so filter '%s' is empty", name);
    else if (old && next && next->capacity < old->count / 2)
        say("warning: filter '%s' has %s, and replaced one with %s; check that the input was "
            "complete",
            name, counted(next->capacity, "key").text, grouped(old->count).text);
}

static enum status require_enough_keys(const struct job *job)
{
    uint64_t count;
    const char *hedge;
    if (!job->distinct || stop_signalled() || distinct_are_enough(job->distinct, &count, &hedge))
        return STATUS_OK;
    return fail("the list has %s%s, fewer than --at-least %s, so nothing was changed", hedge,
                counted(count, "different key").text, grouped(job->request->at_least).text);
}

static enum status publish(struct job *job)
{
    const struct request *request = job->request;
    const char *name = request->operands[0];
    evb_info *old = given(request, OPT_REPLACE) ? peek_filter(request->store, name) : NULL;
    /* A signal ends the input early and without an error. */
    int code = stop_signalled()
                   ? STOPPED
                   : evb_builder_finish(job->builder, usable_cores(), on_progress, job);
    enum status status = STATUS_OK;
    if (code == STOPPED) {
        say("the build was stopped, and filter '%s' was not %s", name, old ? "replaced" : "made");
    } else if (code) {
        status = status_of_build(job, code);
    } else {
        stop_forget(); /* a signal came too late, and must not look like an abandoned build */
        const evb_build_state *state = evb_builder_state(job->builder);
        if (state->temporary_bytes)
            say("build of %s: %s written, and %s of temporary space used and freed",
                counted(state->keys_given, "key").text, readable_bytes(state->bytes_written).text,
                readable_bytes(state->temporary_bytes).text);
        evb_info *next = peek_filter(request->store, name);
        warn_of_replacement(name, old, next);
        warn_of_short_list(name, old, next);
        evb_info_free(next);
    }
    evb_info_free(old);
    return status;
}

enum status run_build(const struct request *request)
{
    uint64_t input_bytes;
    if (check_inputs(request, false, &input_bytes))
        return STATUS_ERROR;
    struct job job = {request, .progress = progress_start(request, false, input_bytes)};
    int code = evb_builder_open(request->store, request->operands[0], &request->sizing,
                                request->buffer_bytes,
                                given(request, OPT_REPLACE) ? EVB_REPLACE : 0, &job.builder);
    if (status_of_naming(code))
        return STATUS_ERROR;
    if (request->at_least)
        job.distinct = distinct_open(request->at_least, given(request, OPT_IGNORE_CASE));
    enum status status =
        request->at_least && !job.distinct ? fail("out of memory") : read_list(&job);
    if (!status)
        status = require_enough_keys(&job);
    distinct_close(job.distinct);
    if (!status)
        status = publish(&job);
    show_progress(NULL);
    evb_builder_close(job.builder);
    return status;
}
