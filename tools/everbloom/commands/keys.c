/* The commands that take keys. */
#include <inttypes.h>
#include <stdio.h>

#include "commands/commands.h"
#include "commands/gather.h"
#include "commands/stream.h"
#include "common/stop.h"
#include "common/units.h"
#include "output/output.h"

typedef int batch_fn(evb_filter *filter, const evb_key *keys, size_t count, bool *answers);

/* Calls the library and counts the answers that are true. */
static enum status ask(batch_fn *call, struct stream *stream, const struct batch *batch)
{
    if (status_of(call(stream->filter.handle, batch->keys, batch->count, stream->answers)))
        return STATUS_ERROR;
    size_t hits = 0;
    for (size_t i = 0; i < batch->count; i++)
        hits += stream->answers[i];
    stream->hits += hits;
    return STATUS_OK;
}

static enum status begin_add(struct stream *stream)
{
    const struct request *request = stream->request;
    if (!request->buffer_bytes && (!stream->filter.info->past_cliff || request->key_count))
        return STATUS_OK;
    return status_of(
        evb_loader_open(stream->filter.handle, request->buffer_bytes, &stream->loader));
}

static enum status apply_add(struct stream *stream, const struct batch *batch)
{
    if (stream->loader)
        return status_of(evb_loader_add(stream->loader, batch->keys, batch->count));
    return status_of(add_or_gather(stream, batch));
}

enum status run_add(const struct request *request)
{
    struct action action = {begin_add,    apply_add,     finish_gathering,
                            .adds = true, .syncs = true, .warms = true};
    return run_stream(&(struct stream){.request = request}, &action);
}

static enum status apply_check(struct stream *stream, const struct batch *batch)
{
    enum status status = ask(evb_check_many, stream, batch);
    if (status || given(stream->request, OPT_COUNT))
        return status;
    return write_records(batch->records, batch->count, stream->answers,
                         !given(stream->request, OPT_ABSENT));
}

enum status run_check(const struct request *request)
{
    struct stream stream = {.request = request};
    struct action action = {NULL, apply_check, .prints = !given(request, OPT_COUNT), .warms = true};
    if (run_stream(&stream, &action))
        return STATUS_ERROR;
    uint64_t matches = given(request, OPT_ABSENT) ? stream.keys - stream.hits : stream.hits;
    if (!action.prints && !stop_signalled())
        printf("%" PRIu64 "\n", matches);
    return matches ? STATUS_OK : STATUS_NO;
}

static enum status refuse_counting(const char *name)
{
    return fail("dedup cannot use counting filter '%s': every add counts there, so one remove "
                "would no longer undo a key that came twice; use 'check --absent' and 'add'",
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
    enum status status = ask(evb_add_many, stream, batch);
    if (write_records(batch->records, batch->count, stream->answers, true))
        return fail("up to %s now marked in '%s' did not reach the output",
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

/* Runs an action that answers "changed" for each key, and reports the keys that were not. */
static enum status run_changes(const struct request *request, const struct action *action,
                               const char *unchanged)
{
    struct stream stream = {.request = request};
    enum status status = run_stream(&stream, action);
    if (!status && stream.hits < stream.keys)
        say("nothing changed for %s of %s: %s '%s'", grouped(stream.keys - stream.hits).text,
            counted(stream.keys, "key").text, unchanged, request->operands[0]);
    return status;
}

/* The wrong kind is refused before any input is read, and also if there is none. */
static enum status begin_remove(struct stream *stream)
{
    return status_of(evb_remove_many(stream->filter.handle, NULL, 0, NULL));
}

static enum status apply_remove(struct stream *stream, const struct batch *batch)
{
    return ask(evb_remove_many, stream, batch);
}

enum status run_remove(const struct request *request)
{
    struct action action = {begin_remove, apply_remove, .syncs = true, .warms = true};
    return run_changes(request, &action, "allow-listed in, or surely absent from,");
}

/* Likewise for a store that has no allow-lists. */
static enum status begin_allow(struct stream *stream)
{
    return status_of(evb_allow_remove(stream->filter.handle, NULL, 0, NULL));
}

static enum status apply_allow_add(struct stream *stream, const struct batch *batch)
{
    return ask(evb_allow_add, stream, batch);
}

enum status run_allow_add(const struct request *request)
{
    struct action action = {.begin = begin_allow, .apply = apply_allow_add};
    return run_changes(request, &action, "already on the allow-list of");
}

static enum status apply_allow_remove(struct stream *stream, const struct batch *batch)
{
    return ask(evb_allow_remove, stream, batch);
}

enum status run_allow_remove(const struct request *request)
{
    struct action action = {.begin = begin_allow, .apply = apply_allow_remove};
    return run_changes(request, &action, "not on the allow-list of");
}

static int print_key(void *line_end, const void *key, size_t size)
{
    if (size)
        (void)fwrite(key, 1, size, stdout);
    (void)putchar(*(char *)line_end);
    return 0;
}

enum status run_allow_list(const struct request *request)
{
    struct filter filter;
    if (open_filter(request, request->operands[0], 0, &filter))
        return STATUS_ERROR;
    char line_end = request->format.nul_ends ? '\0' : '\n';
    return close_filter(&filter, status_of(evb_allow_list(filter.handle, print_key, &line_end)));
}
