/* The commands that take keys. */
#include <inttypes.h>
#include <stdio.h>

#include "commands/capacity.h"
#include "commands/commands.h"
#include "commands/stream.h"
#include "common/stop.h"
#include "common/units.h"
#include "output/output.h"

static void count_hits(struct stream *stream, const struct batch *batch)
{
    size_t hits = 0;
    for (size_t i = 0; i < batch->count; i++)
        hits += stream->answers[i];
    stream->hits += hits;
}

/* After EVB_FULL: the refused key is the first absent one after the last that was won. */
static size_t find_refused(const struct stream *stream, const struct batch *batch)
{
    size_t next = batch->count;
    while (next && !stream->answers[next - 1])
        next--;
    bool present = false;
    while (next < batch->count &&
           !evb_check(stream->filter.handle, batch->keys[next].data, batch->keys[next].size,
                      &present) &&
           present)
        next++;
    return next;
}

typedef int add_fn(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new);

static enum status add_with_answers(struct stream *stream, const struct batch *batch, add_fn *add)
{
    int code = add(stream->filter.handle, batch->keys, batch->count, stream->answers);
    if (code != EVB_FULL)
        return status_of(code);
    return fail_as_full(&stream->filter, stream->keys - batch->count + find_refused(stream, batch));
}

static enum status refuse_buffer(const char *name)
{
    return fail("dynamic filter '%s' cannot be bulk-loaded: it adds keys as they come, so leave "
                "out --buffer",
                name);
}

static enum status begin_add(struct stream *stream)
{
    const struct request *request = stream->request;
    if (stream->filter.info->kind == EVB_DYNAMIC && request->buffer_bytes)
        return refuse_buffer(stream->filter.name);
    if (!takes_bulk_loads(stream->filter.info)) {
        note_cliff(stream->filter.info);
        if (request->buffer_bytes) /* earlier releases took it, so it cannot be refused */
            say("note: --buffer has no effect on filter '%s', as keys are sorted in memory first "
                "only for fixed and counting filters in a directory",
                stream->filter.name);
        return STATUS_OK;
    }
    if (request->fails_when_full) { /* a loader learns too late which keys are new */
        if (request->buffer_bytes || stream->filter.info->past_cliff)
            say("note: '--when-full fail' rules out a bulk load, which sorts the keys first, so "
                "adding to a large filter will be slow");
        return STATUS_OK;
    }
    if (!request->buffer_bytes && (!stream->filter.info->past_cliff || request->key_count))
        return STATUS_OK;
    return status_of(
        evb_loader_open(stream->filter.handle, request->buffer_bytes, &stream->loader));
}

static enum status apply_add(struct stream *stream, const struct batch *batch)
{
    if (stream->request->fails_when_full)
        return add_with_answers(stream, batch, evb_add_many);
    if (stream->loader)
        return status_of(evb_loader_add(stream->loader, batch->keys, batch->count));
    return status_of(add_or_gather(stream, batch));
}

enum status run_add(const struct request *request)
{
    if (request->sizing.kind == EVB_DYNAMIC && request->buffer_bytes)
        return refuse_buffer(request->operands[0]);
    struct action action = {begin_add,    apply_add,     finish_gathering, .pause = add_held_keys,
                            .adds = true, .syncs = true, .warms = true};
    return run_stream(&(struct stream){.request = request}, &action);
}

static enum status apply_check(struct stream *stream, const struct batch *batch)
{
    evb_filter *filter = stream->filter.handle;
    size_t hostless = 0;
    enum status status = status_of(
        given(stream->request, OPT_DOMAINS)
            ? evb_check_hosts(filter, batch->keys, batch->count, stream->answers, &hostless)
            : evb_check_many(filter, batch->keys, batch->count, stream->answers));
    *(uint64_t *)stream->context += hostless;
    count_hits(stream, batch);
    if (status || given(stream->request, OPT_COUNT))
        return status;
    return write_records(batch->records, batch->count, stream->answers,
                         !given(stream->request, OPT_ABSENT));
}

enum status run_check(const struct request *request)
{
    uint64_t hostless = 0;
    struct stream stream = {.request = request, .context = &hostless};
    struct action action = {NULL, apply_check, .prints = !given(request, OPT_COUNT), .checks = true,
                            .warms = true};
    if (run_stream(&stream, &action))
        return STATUS_ERROR;
    if (hostless)
        say("warning: found no host name in %s, so they matched nothing; say where the host name "
            "is with --field N, --column NAME or --json-key PATH",
            counted(hostless, "key").text);
    uint64_t matches = given(request, OPT_ABSENT) ? stream.keys - stream.hits : stream.hits;
    if (!action.prints && !stop_signalled())
        printf("%" PRIu64 "\n", matches);
    return matches ? STATUS_OK : STATUS_NO;
}

static enum status refuse_counting(const char *name)
{
    return fail("dedup cannot use counting filter '%s': every add counts there, so one remove "
                "would no longer undo a key that came twice; use a filter of '--kind dynamic', "
                "or 'check --absent' and 'add'",
                name);
}

static enum status begin_dedup(struct stream *stream)
{
    if (stream->filter.info->kind == EVB_COUNTING)
        return refuse_counting(stream->filter.name);
    note_cliff(stream->filter.info);
    return STATUS_OK;
}

static enum status apply_dedup(struct stream *stream, const struct batch *batch)
{
    /* A failed call may still have won keys, and no later run would print them. */
    enum status status = add_with_answers(stream, batch, evb_add_many_if_absent);
    if (write_records(batch->records, batch->count, stream->answers, true))
        return fail("up to %s did not reach the output after being added to '%s', so another run "
                    "will drop them as duplicates",
                    counted(batch->count, "key").text, stream->filter.name);
    return status;
}

enum status run_dedup(const struct request *request)
{
    if (request->sizing.kind == EVB_COUNTING)
        return refuse_counting(request->operands[0]);
    struct action action = {begin_dedup,  apply_dedup,   .prints = true,
                            .adds = true, .syncs = true, .warms = true};
    return run_stream(&(struct stream){.request = request}, &action);
}

/* The wrong kind is refused before any input is read, and also if there is none. */
static enum status begin_remove(struct stream *stream)
{
    return status_of(evb_remove_many(stream->filter.handle, NULL, 0, NULL));
}

static enum status apply_remove(struct stream *stream, const struct batch *batch)
{
    int code = evb_remove_many(stream->filter.handle, batch->keys, batch->count, stream->answers);
    count_hits(stream, batch);
    return status_of(code);
}

enum status run_remove(const struct request *request)
{
    struct action action = {begin_remove, apply_remove, .syncs = true, .warms = true};
    struct stream stream = {.request = request};
    enum status status = run_stream(&stream, &action);
    if (!status)
        note_unchanged(&stream, "allow-listed in, or surely absent from,");
    return status;
}
