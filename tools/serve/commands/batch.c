/* Adds and checks, gathered across a pipeline. */
#include "commands/create.h"
#include "commands/isolation.h"
#include "filters/syncs.h"

/* One command's part of a batch, or all of it. */
struct part {
    const evb_key *keys;
    bool *answers;
    size_t count;
    bool as_array;
};

void batch_gather(struct session *session, evb_key name, bool adds, struct words_in keys,
                  bool as_array)
{
    struct gathered *batch = &session->batch;
    if (batch->lengths.end && (batch->adds != adds || batch->name.size != name.size ||
                               memcmp(batch->name.data, name.data, name.size) != 0))
        batch_finish(session);
    batch->name = name;
    batch->adds = adds;
    buffer_add(&batch->keys, keys.at, keys.count * sizeof *keys.at);
    buffer_add(&batch->lengths, &(size_t){as_array ? keys.count : 0}, sizeof(size_t));
}

/* Start with a count of 0. */
static bool next_part(const struct gathered *batch, size_t *index, struct part *part)
{
    if (*index == batch->lengths.end / sizeof(size_t))
        return false;
    size_t length = ((const size_t *)batch->lengths.bytes)[(*index)++];
    *part = (struct part){part->keys + part->count, part->answers + part->count,
                          length ? length : 1, length > 0};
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
    struct part part = {all.keys, all.answers, 0, false};
    for (size_t index = 0; next_part(&session->batch, &index, &part);)
        code ? put_failure(&session->out, code) : put_part(&session->out, part);
    filter_release(handle);
}

/* A repeat changes nothing in a Bloom filter, so a dynamic one must not count it. */
static int add_once(const struct handle *handle, const evb_key *keys, size_t count, bool *is_new)
{
    return (handle->dynamic ? evb_add_many_if_absent : evb_add_many)(handle->filter, keys, count,
                                                                     is_new);
}

/* A full filter stops a batch at the first new key, but still takes repeats, and may renew them. */
static size_t settled_keys(const struct handle *handle, struct part part, int *code)
{
    size_t done = 0;
    bool retries = *code == EVB_FULL;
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
    while (done < part.count && !(code = evb_add(handle->filter, part.keys[done].data,
                                                 part.keys[done].size, &part.answers[done])))
        done++;
    code ? put_cut_part(out, part, done, code) : put_part(out, part);
}

/* The one error that was put stands for each command. */
static void repeat_error(struct session *session, size_t earlier_bytes)
{
    struct buffer *out = &session->out.buffer;
    size_t size = buffer_size(out) - earlier_bytes;
    for (size_t left = session->batch.lengths.end / sizeof(size_t);
         --left && buffer_room(out, size);)
        buffer_add(out, out->bytes + out->end - size, size);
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
    struct part part = {all.keys, all.answers, 0, false};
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
                       count, false};
    if (batch->keys.failed || batch->lengths.failed || !all.answers)
        session->out.buffer.failed = true;
    else
        run_batch(session, all, options);
    buffer_empty(&batch->keys);
    buffer_empty(&batch->lengths);
    buffer_empty(&batch->answers);
}

void batch_finish(struct session *session)
{
    evb_options options = default_options();
    if (session->batch.lengths.end || session->batch.lengths.failed)
        batch_finish_with(session, &options);
}
