/* count: how many times a dynamic or counting filter holds each key. */
#include <stdio.h>

#include "commands/commands.h"
#include "commands/stream.h"
#include "output/output.h"

struct counts {
    unsigned times[BATCH_KEYS];
    struct label labels[BATCH_KEYS];
};

/* The wrong kind is refused before any input is read, and also if there is none. */
static enum status begin_count(struct stream *stream)
{
    const evb_info *info = stream->filter.info;
    if (info->kind == EVB_DYNAMIC || info->kind == EVB_COUNTING)
        return STATUS_OK;
    return fail("filter '%s' is %s, and only a dynamic or counting filter counts each key; for "
                "the number of keys, use 'info' or 'check --count'",
                stream->filter.name, evb_kind_name(info->kind));
}

static enum status apply_count(struct stream *stream, const struct batch *batch)
{
    struct counts *counts = stream->context;
    if (status_of(evb_key_counts(stream->filter.handle, batch->keys, batch->count, counts->times)))
        return STATUS_ERROR;
    for (size_t i = 0; i < batch->count; i++) {
        struct label *label = &counts->labels[i];
        if (counts->times[i] == EVB_STUCK)
            *label = (struct label){"stuck\t"};
        else
            (void)snprintf(label->text, sizeof label->text, "%u\t", counts->times[i]);
    }
    return write_labelled(counts->labels, batch->records, batch->count);
}

enum status run_count(const struct request *request)
{
    static struct counts counts;
    struct action action = {begin_count, apply_count, .header_label = &(struct label){"count\t"},
                            .prints = true, .warms = true};
    return run_stream(&(struct stream){.request = request, .context = &counts}, &action);
}
