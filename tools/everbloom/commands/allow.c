/* The allow commands. An edit gathers its whole input, so that it is one atomic library call. */
#include <stdio.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "commands/stream.h"
#include "common/stop.h"

typedef int edit_fn(evb_filter *filter, const evb_key *keys, size_t count, bool *changed);

struct edit {
    edit_fn *call;
    FILE *text; /* writes `bytes`: all the keys, end to end */
    char *bytes;
    size_t size;
    evb_key *keys; /* only their sizes until the input ends, as `bytes` may move */
    size_t room;
};

static enum status fail_for_memory(void)
{
    return fail("out of memory for the keys; give them in several runs");
}

/* A store that has no allow-lists is refused before any input is read. */
static enum status begin_edit(struct stream *stream)
{
    return status_of(evb_allow_remove(stream->filter.handle, NULL, 0, NULL));
}

static enum status gather_keys(struct stream *stream, const struct batch *batch)
{
    struct edit *edit = stream->context;
    if (stream->keys > edit->room) {
        evb_key *keys = reallocarray(edit->keys, 2 * stream->keys, sizeof *keys);
        if (!keys)
            return fail_for_memory();
        edit->keys = keys;
        edit->room = 2 * stream->keys;
    }
    evb_key *gathered = edit->keys + (stream->keys - batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        evb_key key = batch->keys[i];
        if (key.size && fwrite(key.data, 1, key.size, edit->text) != key.size)
            return fail_for_memory();
        gathered[i].size = key.size;
    }
    return STATUS_OK;
}

static enum status commit_edit(struct stream *stream)
{
    struct edit *edit = stream->context;
    if (!stream->keys)
        return STATUS_OK;
    bool *changed = fflush(edit->text) == 0 ? calloc(stream->keys, sizeof *changed) : NULL;
    if (!changed)
        return fail_for_memory();
    const char *next = edit->bytes;
    for (size_t i = 0; i < stream->keys; next += edit->keys[i++].size)
        edit->keys[i].data = next;
    int code = edit->call(stream->filter.handle, edit->keys, stream->keys, changed);
    for (size_t i = 0; i < stream->keys; i++)
        stream->hits += changed[i];
    free(changed);
    return status_of(code);
}

static enum status run_edit(const struct request *request, edit_fn *call, const char *unchanged)
{
    struct edit edit = {.call = call};
    edit.text = open_memstream(&edit.bytes, &edit.size);
    if (!edit.text)
        return fail("out of memory");
    struct stream stream = {.request = request, .context = &edit};
    struct action action = {.begin = begin_edit, .apply = gather_keys, .commit = commit_edit};
    enum status status = run_stream(&stream, &action);
    if (!status && !stop_signalled())
        note_unchanged(&stream, unchanged);
    (void)fclose(edit.text);
    free(edit.bytes);
    free(edit.keys);
    return status;
}

enum status run_allow_add(const struct request *request)
{
    return run_edit(request, evb_allow_add, "already on the allow-list of filter");
}

enum status run_allow_remove(const struct request *request)
{
    return run_edit(request, evb_allow_remove, "not on the allow-list of filter");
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
