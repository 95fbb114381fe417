/* Adds and checks, gathered across a pipeline. */
#include "commands/create.h"
#include "commands/isolation.h"
#include "commands/stats.h"
#include "filters/space.h"
#include "filters/syncs.h"

/* One command's part of a batch, or all of it. */
struct part {
    const evb_key *keys;
    bool *answers;
    size_t count;
    bool as_array;
    const struct command *command;
};

void batch_gather(struct session *session, evb_key name, bool adds, struct words_in keys,
                  bool as_array)
{
    struct gathered *batch = &session->batch;
    if (batch->calls.end && (batch->adds != adds || batch->name.size != name.size ||
                             memcmp(batch->name.data, name.data, name.size) != 0))
        batch_finish(session);
    batch->name = name;
    batch->adds = adds;
    buffer_add(&batch->keys, keys.at, keys.count * sizeof *keys.at);
    struct gathered_call call = {session->shown.command, as_array ? keys.count : 0};
    buffer_add(&batch->calls, &call, sizeof call);
}

/* Start with a count of 0. */
static bool next_part(const struct gathered *batch, size_t *index, struct part *part)
{
    if (*index == batch->calls.end / sizeof(struct gathered_call))
        return false;
    struct gathered_call call = ((const struct gathered_call *)batch->calls.bytes)[(*index)++];
    *part = (struct part){part->keys + part->count, part->answers + part->count,
                          call.length ? call.length : 1, call.length > 0, call.command};
    return true;
}

static void put_part(struct replies *out, struct part part)
{
    if (part.as_array)
        put_array(out, part.count);
    put_bools(out, part.answers, part.count);
}

/* As RedisBloom does it: the error takes the failed key's place, and the array ends there. */
static void put_cut_part(struct replies *out, struct part part, size_t done, int code)
{
    if (part.as_array)
        put_array(out, done + 1);
    put_bools(out, part.answers, done);
    put_failure(out, code);
    stats_note_failure(out, part.command);
}

/* The one error that was put stands for each command. */
static void repeat_error(struct session *session, size_t earlier_bytes)
{
    struct replies *out = &session->out;
    const struct buffer *calls = &session->batch.calls;
    size_t size = buffer_size(&out->buffer) - earlier_bytes;
    for (size_t i = 0; i < calls->end / sizeof(struct gathered_call); i++) {
        if (i)
            put_error_again(out, size);
        stats_note_failure(out, ((const struct gathered_call *)calls->bytes)[i].command);
    }
}

static void check(struct session *session, struct part all)
{
    struct name name = name_of(session->batch.name);
    struct handle *handle = NULL;
    int code = filter_acquire(name.text, &handle);
    if (!code)
        code = evb_check_many(handle->filter, all.keys, all.count, all.answers);
    if (code == EVB_NOT_FOUND || code == EVB_DROPPED) {
        memset(all.answers, 0, all.count);
        code = 0;
    }
    if (code) {
        size_t earlier_bytes = buffer_size(&session->out.buffer);
        put_failure(&session->out, code);
        repeat_error(session, earlier_bytes);
    }
    struct part part = {.keys = all.keys, .answers = all.answers};
    for (size_t index = 0; !code && next_part(&session->batch, &index, &part);)
        put_part(&session->out, part);
    filter_release(handle);
}

/* A repeat changes nothing in a Bloom filter, so a dynamic one must not count it. */
static int add_once(const struct handle *handle, const evb_key *keys, size_t count, bool *is_new)
{
    int code = (handle->dynamic ? evb_add_many_if_absent : evb_add_many)(handle->filter, keys,
                                                                         count, is_new);
    return space_after_add(handle, code);
}

/* Lack of room stops a batch at the first new key, but repeats are taken, and may be renewed. */
static size_t settled_keys(const struct handle *handle, struct part part, int *code)
{
    size_t done = 0;
    bool retries = lacks_room(*code);
    for (; done < part.count; done++) {
        if (!part.answers[done] &&
            (!retries || (*code = add_once(handle, &part.keys[done], 1, &part.answers[done]))))
            break;
    }
    return done;
}

/* Every add counts there, so each reply must say exactly whether its own was made. */
static void add_to_counting(struct replies *out, struct handle *handle, struct part part)
{
    int code = 0;
    size_t done = 0;
    while (done < part.count && !(code = add_copy(handle, part.keys[done], &part.answers[done])))
        done++;
    code = space_after_add(handle, code); /* a filter that grows may have been swapped in */
    code ? put_cut_part(out, part, done, code) : put_part(out, part);
}

static void add(struct session *session, struct part all, const evb_options *options)
{
    struct replies *out = &session->out;
    size_t earlier_bytes = buffer_size(&out->buffer);
    struct handle *handle = NULL;
    int code = 0;
    do {
        filter_release(handle);
        if (!(handle = find_or_create(out, session->batch.name, options))) {
            repeat_error(session, earlier_bytes);
            return;
        }
        code = handle->counting ? 0 : add_once(handle, all.keys, all.count, all.answers);
    } while (code == EVB_DROPPED);
    struct part part = {.keys = all.keys, .answers = all.answers};
    for (size_t index = 0, done = 0; next_part(&session->batch, &index, &part);) {
        int cause = code;
        if (handle->counting)
            add_to_counting(out, handle, part);
        else if (code && (done = settled_keys(handle, part, &cause)) < part.count)
            put_cut_part(out, part, done, cause);
        else
            put_part(out, part);
    }
    note_change(handle);
    filter_release(handle);
}

static void run_batch(struct session *session, struct part all, const evb_options *options)
{
    struct claim claim = {0};
    claim_add_name(&claim, session->batch.name, session->batch.adds ? WRITTEN : READ);
    const char *refusal = isolation_begin(session, &claim);
    if (refusal) {
        size_t earlier_bytes = buffer_size(&session->out.buffer);
        put_error(&session->out, "ERR %s", refusal);
        repeat_error(session, earlier_bytes);
        return;
    }
    session->batch.adds ? add(session, all, options) : check(session, all);
    isolation_end(session, &claim);
}

void batch_finish_with(struct session *session, const evb_options *options)
{
    struct gathered *batch = &session->batch;
    size_t count = batch->keys.end / sizeof(evb_key);
    struct part all = {(evb_key *)batch->keys.bytes, (bool *)buffer_room(&batch->answers, count),
                       .count = count};
    if (batch->keys.failed || batch->calls.failed || !all.answers)
        session->out.buffer.failed = true;
    else
        run_batch(session, all, options);
    buffer_empty(&batch->keys);
    buffer_empty(&batch->calls);
    buffer_empty(&batch->answers);
}

void batch_finish(struct session *session)
{
    evb_options options = default_options();
    if (session->batch.calls.end || session->batch.calls.failed)
        batch_finish_with(session, &options);
}
