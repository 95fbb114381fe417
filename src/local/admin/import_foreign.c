/* Taking over another library's filter: its bits go into a draft, which is tried and then named. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/error.h"
#include "foreign/formats.h"
#include "local/admin/admin.h"
#include "local/build/sealed_writer.h"
#include "local/storage/segment.h"

enum {
    RUN_BYTES = SUM_PAGES * PAGE_BYTES,
    SYNC_BYTES = 8 * RUN_BYTES
};

/* The draft is made when there is something to write, so a small bad input leaves no directory. */
/* NOLINTNEXTLINE(*.Padding): the sink must come first, and the checksum state is aligned. */
struct import {
    struct sink sink;
    struct sealed_writer writer;
    struct draft draft;
    const char *directory;
    struct params params;
    struct old_filter old;
    size_t held; /* in `run` */
    unsigned char run[RUN_BYTES];
};

static int begin_draft(struct import *import, bool large)
{
    struct shape smallest = {.geometry = {1, 1, 1, LAYOUT_FOREIGN}};
    int code = catalog_ensure(import->directory);
    if (code || (large && (code = delete_dead_drafts(import->directory))) ||
        (code = draft_open(&import->draft, import->directory, 0)))
        return code;
    struct header header;
    header_init(&header, import->draft.id, 0, &import->params, &smallest);
    import->writer.file = &import->draft.file;
    return draft_begin_segment(&import->draft, &header);
}

static int reserve(struct import *import, uint64_t bytes)
{
    int code = import->writer.file ? 0 : begin_draft(import, bytes >= RUN_BYTES);
    return code ? code : sealed_reserve(&import->writer, (bytes + PAGE_BYTES - 1) / PAGE_BYTES);
}

static int expect(struct sink *sink, uint64_t bytes)
{
    return bytes < RUN_BYTES ? 0 : reserve((struct import *)sink, bytes);
}

static int write_run(struct import *import)
{
    struct sealed_writer *writer = &import->writer;
    int code = reserve(import, writer->bytes + import->held);
    if (!code)
        code = sealed_write(writer, import->run, import->held);
    import->held = 0;
    /* The disk works while we read on. */
    if (!code && writer->bytes % SYNC_BYTES == 0)
        sys_write_soon(writer->file, writer->bytes - SYNC_BYTES, SYNC_BYTES);
    return code;
}

static int write_bytes(struct sink *sink, const void *data, size_t size)
{
    struct import *import = (struct import *)sink;
    int code = 0;
    for (size_t done = 0, piece = 0; !code && done < size; done += piece) {
        piece = size - done < RUN_BYTES - import->held ? size - done : RUN_BYTES - import->held;
        memcpy(import->run + import->held, (const char *)data + done, piece);
        import->held += piece;
        if (import->held == RUN_BYTES)
            code = write_run(import);
    }
    return code;
}

static int end_contents(struct import *import)
{
    struct sealed_writer *writer = &import->writer;
    struct part_directory *directory = &import->old.directory;
    uint64_t pages = content_pages_of(directory);
    size_t zeros = pages * PAGE_BYTES - writer->bytes - import->held;
    memset(import->run + import->held, 0, zeros);
    import->held += zeros;
    int code = write_run(import);
    if (code)
        return code;
    directory->sums_checksum =
        XXH3_64bits_withSeed(writer->sums, sum_count(pages) * sizeof *writer->sums,
                             (uint64_t)directory->rule << 32 | directory->format);
    directory->checksum = checksum(directory, offsetof(struct part_directory, checksum));
    return sealed_end(writer, directory);
}

static int choose_params(struct params *params, uint64_t capacity, double error_rate)
{
    evb_options options = EVB_OPTIONS_INIT;
    options.capacity = capacity ? capacity : 1;
    options.error_rate = error_rate;
    int code = params_from_options(&options, EVB_GROWING, params);
    params->flags |= PARAM_IMPORTED;
    return code;
}

static double usual_rate(const struct old_filter *old)
{
    const evb_options usual = EVB_OPTIONS_INIT;
    return fmax(fmin(usual.error_rate, old->planned_rate), EVB_MIN_ERROR_RATE);
}

static int seal(struct import *import, double error_rate)
{
    const struct old_filter *old = &import->old;
    int code = choose_params(&import->params, old->capacity,
                             error_rate != 0 ? error_rate : usual_rate(old));
    if (code || (code = end_contents(import)))
        return code;
    struct shape shape = {
        .geometry = {sealed_pages(import->writer.pages), 1, (uint16_t)old->probes, LAYOUT_FOREIGN}};
    return draft_seal_whole(&import->draft, &import->params, shape, old->count);
}

static int fail_absent(evb_key key, enum foreign_format format)
{
    char quoted[QUOTED_BYTES];
    quote_key(key, quoted);
    return fail(EVB_MISMATCH, "the key %s is not in the old filter; if it was added, %s", quoted,
                foreign_key_advice(format));
}

static int require_keys_present(const struct import *import, const evb_import_options *options)
{
    struct path path = segment_path(import->directory, import->draft.id, 0, DRAFT_SUFFIX);
    struct header seen;
    struct segment *segment = NULL;
    int code = segment_open(&path, import->draft.id, 0, EVB_OPEN_READ_ONLY | EVB_OPEN_SMALL_PAGES,
                            NULL, &seen, &segment);
    for (size_t i = 0; !code && i < options->key_count; i++) {
        if (!segment->probe->check_one(&segment->table, &(struct query){.key = options->keys[i]}))
            code = fail_absent(options->keys[i], import->old.directory.format);
        /* Mapped pages count as this process's memory. */
        if (segment_pages(segment) * PAGE_BYTES > SYNC_BYTES)
            sys_advise(segment_page(segment, 0), segment_pages(segment) * PAGE_BYTES,
                       MADV_DONTNEED);
    }
    segment_release(segment);
    return code;
}

static int run(struct import *import, const char *name, int fd, const evb_import_options *options,
               unsigned flags)
{
    /* For now, so that a bad error rate is refused before any input is taken. */
    int code =
        choose_params(&import->params, 1, options->error_rate != 0 ? options->error_rate : 0.5);
    if (code || (code = require_place(import->directory, name, flags)) ||
        (code = foreign_read(fd, options, &import->sink, &import->old)) ||
        (import->old.directory.rule == RULE_PYBLOOM && (code = digest_load())) ||
        (code = seal(import, options->error_rate)) ||
        (options->key_count && (code = require_keys_present(import, options))))
        return code;
    struct entry entry;
    entry_init(&entry, name, import->draft.files, &import->params);
    entry.deadline_ms = options->deadline_ms;
    return commit_new_filter(&import->draft, &entry, &(struct keylist){0}, flags);
}

int local_import_from(evb_store *store, const char *name, int fd, const evb_import_options *options,
                      unsigned flags)
{
    struct import *import = aligned_alloc(alignof(struct import), sizeof *import);
    if (!import)
        return fail_memory();
    memset(import, 0, offsetof(struct import, run));
    import->sink = (struct sink){expect, write_bytes};
    import->draft.alive_lock.file.fd = import->draft.file.fd = -1;
    import->directory = store->location;
    int code = run(import, name, fd, options, flags);
    draft_close(&import->draft);
    free(import->writer.sums);
    free(import);
    return in_filter(code, name);
}
