/* Building a static filter: gathering the hashes, a level at a time, and then its name. */
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "local/admin/admin.h"
#include "local/build/level.h"
#include "local/storage/dir_scan.h"

/* Eighths of the buffer: for a level's hashes, for those that it sends on, and for the threads. */
enum {
    FIRST_SHARE = 5,
    SECOND_SHARE = 1,
    WORK_SHARE = 2
};

/* NOLINTNEXTLINE(*.Padding): the base must come first, and the checksum state is aligned. */
struct builder {
    evb_builder base;
    struct build build;
    struct entry entry;
    unsigned flags;
    unsigned process;
    struct table table; /* for hashing */
    struct draft draft;
    struct block *blocks;
    size_t share; /* of the blocks */
    struct hash_list *list;
    struct path directory;
};

int delete_dead_drafts(const char *directory)
{
    struct dir_scan drafts;
    int code = scan_directory(&drafts, directory, DRAFT_SUFFIX);
    if (!code && drafts.count) {
        struct catalog catalog;
        code = catalog_lock(&catalog, directory, true);
        for (size_t i = 0; !code && i < drafts.count; i++)
            code = discard_dead_draft(&catalog, drafts.files[i].id, drafts.files[i].ordinal,
                                      &(bool){false});
        catalog_close(&catalog);
    }
    free(drafts.files);
    return code;
}

static uint64_t block_bytes(const struct builder *builder)
{
    return (FIRST_SHARE + SECOND_SHARE) * builder->share * sizeof(struct block);
}

/* Levels take the two parts of the memory in turn. */
static struct hash_list *list_for_level(struct builder *builder, unsigned level)
{
    size_t first = FIRST_SHARE * builder->share;
    return hash_list_new(&builder->build.scratch, builder->blocks + (level % 2 ? first : 0),
                         level % 2 ? SECOND_SHARE * builder->share : first, 0);
}

static int start(struct builder *builder, uint64_t buffer_bytes)
{
    const char *directory = builder->directory.text;
    const struct params *params = &builder->entry.params;
    struct shape empty = plan_first_shape(params, 0);
    table_init(&builder->table, &empty.geometry, NULL);
    table_set_hasher(&builder->table, params_hasher(params));
    builder->share = buffer_bytes / 8 / sizeof(struct block);
    builder->build.scratch =
        (struct scratch){.draft = &builder->draft, .width = builder->table.hasher.wide ? 2 : 1};
    builder->build.writer.sealed.file = &builder->draft.file;
    builder->build.planes = empty.geometry.line_cells;
    builder->build.work_bytes = buffer_bytes / 8 * WORK_SHARE;
    builder->build.state = &builder->base.state;
    void *map = NULL;
    int code = require_place(directory, builder->entry.name, builder->flags);
    if (code || (code = catalog_ensure(directory)) || (code = delete_dead_drafts(directory)) ||
        (code = draft_open(&builder->draft, directory, 0)) ||
        (code = sys_map_private(block_bytes(builder), &map)))
        return code;
    sys_advise(map, block_bytes(builder), MADV_HUGEPAGE);
    builder->blocks = map;
    builder->list = list_for_level(builder, 0);
    return builder->list ? 0 : fail_memory();
}

int local_builder_open(evb_store *store, const char *name, const struct params *params,
                       uint64_t buffer_bytes, unsigned flags, evb_builder **builder)
{
    struct builder *made = aligned_alloc(alignof(struct builder), sizeof *made);
    if (!made)
        return fail_memory();
    memset(made, 0, sizeof *made);
    made->draft.alive_lock.file.fd = made->draft.file.fd = -1;
    made->directory = path_in(store->location, NULL);
    made->flags = flags;
    made->process = sys_process_id();
    entry_init(&made->entry, name, (struct segment_range){0}, params);
    int code = start(made, buffer_bytes ? buffer_bytes : machine_memory_bytes() / 4);
    if (code)
        local_builder_close(&made->base);
    else
        *builder = &made->base;
    return in_filter(code, name);
}

static int require_own(const struct builder *builder)
{
    if (builder->process == sys_process_id())
        return 0;
    return fail(EVB_INVALID, "a forked child cannot go on with its parent's build; finish it in "
                             "the process that began it");
}

int local_builder_add(evb_builder *handle, const evb_key *keys, size_t count)
{
    struct builder *builder = (struct builder *)handle;
    struct hash hashes[CHUNK];
    int code = require_own(builder);
    for (size_t done = 0; !code && done < count; done += CHUNK) {
        struct key_batch batch = {keys + done, hashes, .count = chunk_size(count - done)};
        batch_hash(&builder->table, &batch);
        code = hash_list_add(builder->list, hashes, batch.count);
    }
    handle->state.keys_given = builder->list->count;
    handle->state.temporary_bytes = builder->build.scratch.peak_bytes;
    return in_filter(code, builder->entry.name);
}

static int build_levels(struct builder *builder)
{
    int code = 0;
    for (unsigned level = 1; !code && builder->list->count; level++) {
        struct hash_list *next = list_for_level(builder, level);
        code = next ? build_level(&builder->build, builder->list, next) : fail_memory();
        hash_list_free(builder->list);
        builder->list = next;
    }
    return code;
}

static int write_segment(struct builder *builder)
{
    struct draft *draft = &builder->draft;
    const struct params *params = &builder->entry.params;
    struct shape shape = plan_first_shape(params, 0);
    struct header header;
    header_init(&header, draft->id, 0, params, &shape);
    int code = draft_begin_segment(draft, &header);
    if (code || (code = build_levels(builder)) ||
        (code = levels_end(&builder->build.writer, &shape.geometry.pages)))
        return code;
    builder->base.state.bytes_written = file_bytes(&shape.geometry);
    return draft_seal_whole(draft, params, shape, builder->build.keys_held);
}

int local_builder_finish(evb_builder *handle, unsigned threads, evb_progress_fn *progress,
                         void *context)
{
    struct builder *builder = (struct builder *)handle;
    builder->build.threads = !threads                      ? 1
                             : threads < MAX_BUILD_THREADS ? threads
                                                           : MAX_BUILD_THREADS;
    builder->build.progress = progress;
    builder->build.context = context;
    int code = require_own(builder);
    if (!code)
        code = write_segment(builder);
    handle->state.temporary_bytes = builder->build.scratch.peak_bytes;
    builder->entry.files = builder->draft.files;
    builder->entry.lineage = builder->draft.id;
    if (!code)
        code = commit_new_filter(&builder->draft, &builder->entry, &(struct keylist){0},
                                 builder->flags);
    handle->state.done = code ? handle->state.done : 1;
    return in_filter(code, builder->entry.name);
}

void local_builder_close(evb_builder *handle)
{
    struct builder *builder = (struct builder *)handle;
    hash_list_free(builder->list);
    if (builder->blocks)
        sys_unmap(builder->blocks, block_bytes(builder));
    if (builder->process != sys_process_id())
        builder->draft.files.id = 0; /* the file is the parent's to delete */
    draft_close(&builder->draft);
    free(builder->build.writer.sealed.sums);
    free(builder);
}
