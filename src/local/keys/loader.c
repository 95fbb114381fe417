/*
 * The bulk loader. Hashes are gathered in buckets, each for a run of pages, and written bucket by
 * bucket, so that a pass dirties each page once however many keys it gets.
 */
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "layout/hash.h"
#include "local/keys/keys.h"
#include "local/storage/buckets.h"

enum {
    BUCKET_PAGES = 64, /* a run this short stays in the processor's cache */
    DENSE_KEYS = 16,   /* a page, above which it pays to work on a private copy */
    LEAST_SHARE_BUCKETS = 4
};

/* Each share of a pass works in a copy of this, with a view and a workspace of its own. */
struct loader {
    struct filter *filter;
    struct view *view;
    struct segment *segment; /* the only one, unless the filter has been made to grow */
    struct buckets *buckets;
    void *map; /* the workspaces, and then the buckets' blocks */
    uint64_t map_bytes;
    unsigned shares;
    uint64_t run_pages; /* that a workspace is for; 0 if there is none */
    /* The workspace: one bucket's pages as they were, with its keys, and how far each got into the
     * file. */
    shared_word *before;
    shared_word *copy;
    uint16_t *published;
    uint64_t pages_written;
};

static uint64_t workspace_bytes(uint64_t run_pages)
{
    return (2 * run_pages + run_pages * sizeof(uint16_t) / PAGE_BYTES + 1) * PAGE_BYTES;
}

static void take_workspace(struct loader *loader, unsigned share)
{
    if (!loader->run_pages)
        return;
    loader->copy = (void *)((char *)loader->map + share * workspace_bytes(loader->run_pages));
    loader->before = loader->copy + loader->run_pages * PAGE_WORDS;
    loader->published = (uint16_t *)(loader->before + loader->run_pages * PAGE_WORDS);
}

/* Neighbours may share a page. */
static uint64_t first_page(const struct loader *loader, size_t bucket)
{
    return bucket * segment_pages(loader->segment) >> loader->buckets->bits;
}

static int allocate(struct loader *loader, uint64_t buffer_bytes)
{
    const struct segment *segment = loader->segment;
    uint64_t pages = segment_pages(segment);
    while (loader->buckets->bits < MAX_BUCKET_BITS &&
           pages >> loader->buckets->bits > BUCKET_PAGES &&
           buffer_bytes >> loader->buckets->bits > UINT64_C(4) * PAGE_BYTES)
        loader->buckets->bits++;
    loader->buckets->width = loader->view->table.hasher.wide ? 2 : 1;
    uint64_t run_pages = (pages >> loader->buckets->bits) + 2;
    uint64_t workspaces =
        segment->probe->add_private ? buffer_bytes / 4 / workspace_bytes(run_pages) : 0;
    loader->run_pages = workspaces ? run_pages : 0;
    loader->shares = count_shares(&loader->filter->base.sharing, bucket_count(loader->buckets),
                                  LEAST_SHARE_BUCKETS);
    if (!loader->shares || (workspaces && loader->shares > workspaces))
        loader->shares = loader->shares ? (unsigned)workspaces : 1;
    uint64_t copy_bytes = workspaces ? loader->shares * workspace_bytes(run_pages) : 0;
    uint64_t useful = segment->fixed.shape.room * loader->buckets->width / BLOCK_WORDS * 2 +
                      2 * bucket_count(loader->buckets);
    uint64_t affordable = (buffer_bytes - copy_bytes) / PAGE_BYTES;
    loader->buckets->block_count = affordable < useful ? affordable : useful;
    loader->map_bytes = copy_bytes + loader->buckets->block_count * PAGE_BYTES;
    int code = sys_map_private(loader->map_bytes, &loader->map);
    if (code)
        return code;
    sys_advise(loader->map, loader->map_bytes, MADV_HUGEPAGE);
    loader->buckets->blocks = (struct block *)((char *)loader->map + copy_bytes);
    take_workspace(loader, 0);
    return 0;
}

void local_loader_free(struct loader *loader)
{
    if (loader->buckets->blocks)
        sys_unmap(loader->map, loader->map_bytes);
    segment_release(loader->segment);
    view_release(loader->view);
    free(loader->buckets);
    free(loader);
}

int local_loader_open(evb_filter *handle, uint64_t buffer_bytes, struct loader **loader)
{
    struct loader *made = calloc(1, sizeof *made);
    if (!made || !(made->buckets = calloc(1, sizeof *made->buckets))) {
        free(made);
        return fail_memory();
    }
    made->filter = local(handle);
    int code = filter_hold(made->filter, true, &made->view);
    bool gathers = !code && kind_max_segments(made->view->kind) == 1;
    if (gathers) {
        made->segment = made->view->newest;
        atomic_fetch_add(&made->segment->holders, 1); /* a handle that rests maps it anew */
        code = allocate(made, buffer_bytes ? buffer_bytes : machine_memory_bytes() / 4);
    }
    if (gathers && !code)
        *loader = made;
    else
        local_loader_free(made);
    return filter_failure(local(handle), code);
}

/* Gathered hashes belong to one filter's files, and cannot follow a swap. */
static int refresh(struct loader *loader)
{
    if (view_current(loader->view))
        return 0;
    struct view *view = NULL;
    int code = filter_hold(loader->filter, true, &view);
    if (!code && view->entry.files.id != loader->view->entry.files.id)
        code = fail_swapped_during_load();
    if (!code && view->segments[0]->identity != loader->segment->identity)
        code = fail_files_replaced();
    view_release(code ? view : loader->view);
    if (!code)
        loader->view = view;
    return code;
}

/* For a filter that has been made to grow: through its segments from `next` on. */
static int add_from(struct loader *loader, uint64_t next, struct hash *hashes, size_t count)
{
    bool is_new[CHUNK];
    return add_resumed(loader->filter, &(struct key_batch){.hashes = hashes, .count = count},
                       (struct progress){loader->segment->fixed.id, next, NEW_SO_FAR}, is_new);
}

/* Counts keys that won in the segment. If the filter has grown, they must win in the rest too. */
static int count_winners(struct loader *loader, struct hash *hashes, size_t count)
{
    /* A counting filter cannot grow, and after a failure here its keys would be added again. */
    int code = loader->view->kind->counts_repeats ? 0 : refresh(loader);
    if (code || !count)
        return code;
    if (loader->view->list.count > 1)
        return add_from(loader, 1, hashes, count);
    header_add_count(loader->segment->header, 0, count); /* now, as the load may be killed */
    return 0;
}

static size_t unpack(const struct loader *loader, size_t bucket, const struct block *block,
                     struct hash *hashes)
{
    size_t count = hashes_in_block(loader->buckets, bucket, block);
    for (size_t i = 0; i < count; i++)
        hashes[i] = packed_hash(block->words, loader->buckets->width, i);
    return count;
}

/*
 * Moves a private page into the file, in the order of the winner rule. Returns the first word that
 * another writer has changed since `before`, where it stops, or else PAGE_WORDS.
 */
static unsigned publish_page(struct loader *loader, shared_word *page, const shared_word *before,
                             const shared_word *after)
{
    bool changed = false;
    unsigned i = 0;
    for (; i < PAGE_WORDS; i++) {
        uint64_t old = word_load(before + i);
        uint64_t wanted = word_load(after + i);
        if (old != wanted && !word_swap(page + i, &old, wanted))
            break;
        changed |= old != wanted;
    }
    loader->pages_written += changed || i < PAGE_WORDS;
    return i;
}

static bool had_words_from(const struct table *table, const shared_word *page, struct hash hash,
                           unsigned word)
{
    struct cells cells;
    table->layout->locate(table, hash, &cells);
    bool had = true;
    for (unsigned i = 0; i < cells.count; i++)
        had &= cells.bit[i] / 64 < word ||
               word_load(page + cells.bit[i] / 64) >> cells.bit[i] % 64 & 1;
    return had;
}

static void copy_words(shared_word *to, const shared_word *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        word_copy(to + i, word_load(from + i));
}

/*
 * Finds a bucket's winners one by one, after others changed the filter. In a page that they got
 * into, a key is ours if we published every word that it lacked; any other must win like an
 * ordinary add.
 */
static int count_one_by_one(struct loader *loader, size_t bucket, uint64_t first, uint64_t pages)
{
    const struct segment *segment = loader->segment;
    const struct table *table = &segment->table;
    unsigned width = loader->buckets->width;
    copy_words(loader->copy, loader->before, pages * PAGE_WORDS);
    int code = 0;
    for (const struct block *block = loader->buckets->heads[bucket]; !code && block;
         block = block->next) {
        struct hash hashes[CHUNK];
        size_t count = unpack(loader, bucket, block, hashes);
        size_t winners = 0;
        for (size_t i = 0; i < count; i++) {
            bool won = segment->probe->add_private(table, loader->copy, first,
                                                   block->words + i * width, width, 1);
            uint64_t page = page_of(table, hashes[i]) - first;
            unsigned published = loader->published[page];
            if (published < PAGE_WORDS)
                won = segment_add_one(segment, &(struct query){.hash = hashes[i]}) == NEW ||
                      (won && had_words_from(table, loader->before + page * PAGE_WORDS, hashes[i],
                                             published));
            hashes[winners] = hashes[i];
            winners += won;
        }
        code = count_winners(loader, hashes, winners);
    }
    return code;
}

/* Adds to a copy with plain stores, then writes each word once. */
static int write_dense(struct loader *loader, size_t bucket, uint64_t first, uint64_t pages)
{
    const struct segment *segment = loader->segment;
    copy_words(loader->before, segment_page(segment, first), pages * PAGE_WORDS);
    memcpy((void *)loader->copy, (void *)loader->before, pages * PAGE_BYTES);
    uint64_t counted = 0;
    for (const struct block *block = loader->buckets->heads[bucket]; block; block = block->next)
        counted += segment->probe->add_private(&segment->table, loader->copy, first, block->words,
                                               loader->buckets->width,
                                               hashes_in_block(loader->buckets, bucket, block));
    bool conflict = false;
    for (uint64_t i = 0; i < pages; i++) {
        loader->published[i] =
            (uint16_t)publish_page(loader, segment_page(segment, first + i),
                                   loader->before + i * PAGE_WORDS, loader->copy + i * PAGE_WORDS);
        conflict |= loader->published[i] < PAGE_WORDS;
    }
    if (conflict || !view_current(loader->view))
        return count_one_by_one(loader, bucket, first, pages);
    if (counted)
        header_add_count(segment->header, 0, counted);
    return 0;
}

static int write_sparse(struct loader *loader, size_t bucket, uint64_t first, uint64_t pages)
{
    enum {
        TRACKED = 1 << 16
    }; /* a longer run shares these, and is counted low */
    const struct segment *segment = loader->segment;
    uint64_t changed[TRACKED / 64];
    memset(changed, 0, ((pages < TRACKED ? pages : TRACKED) + 63) / 64 * sizeof *changed);
    struct hash hashes[CHUNK];
    unsigned char outcomes[CHUNK];
    int code = 0;
    for (const struct block *block = loader->buckets->heads[bucket]; !code && block;
         block = block->next) {
        size_t count = unpack(loader, bucket, block, hashes);
        size_t winners = 0;
        if (loader->view->list.count > 1) {
            code = add_from(loader, 0, hashes, count);
            continue;
        }
        struct key_batch batch = {.hashes = hashes, .count = count, .hashed = true};
        segment_add(loader->segment, &batch, false, outcomes);
        for (size_t i = 0; i < count; i++) {
            if (outcomes[i] != NEW && !loader->view->kind->counts_repeats)
                continue;
            uint64_t page = (page_of(&segment->table, hashes[i]) - first) % TRACKED;
            loader->pages_written += !(changed[page / 64] >> page % 64 & 1);
            changed[page / 64] |= UINT64_C(1) << page % 64;
            hashes[winners++] = hashes[i];
        }
        code = count_winners(loader, hashes, winners);
    }
    return code;
}

static int write_buckets(struct loader *loader, size_t from, size_t to)
{
    uint64_t all_pages = segment_pages(loader->segment);
    int code = 0;
    for (size_t bucket = from; !code && bucket < to; bucket++) {
        uint64_t first = first_page(loader, bucket);
        uint64_t end = first_page(loader, bucket + 1) + 1;
        uint64_t pages = (end < all_pages ? end : all_pages) - first;
        bool dense = loader->copy && loader->view->list.count == 1 &&
                     hashes_in_bucket(loader->buckets, bucket) >= pages * DENSE_KEYS;
        code = (dense ? write_dense : write_sparse)(loader, bucket, first, pages);
        if (!code)
            buckets_drop(loader->buckets, bucket);
    }
    return code;
}

struct pass {
    const struct loader *loader;
    shared_word pages_written;
};

/* All but its last bucket, which may share a page with the next share's first. */
static int write_share(void *context, unsigned share)
{
    struct pass *pass = context;
    struct loader own = *pass->loader;
    size_t buckets = bucket_count(own.buckets);
    own.pages_written = 0;
    take_workspace(&own, share);
    view_hold(own.view);
    int code = thread_state() ? write_buckets(&own, share_start(buckets, own.shares, share),
                                              share_start(buckets, own.shares, share + 1) - 1)
                              : fail_memory();
    view_release(own.view);
    pass->pages_written += own.pages_written;
    return code;
}

__attribute__((noinline)) static int write_pass(struct loader *loader)
{
    int code = refresh(loader);
    if (code || !loader->buckets->blocks_used)
        return code;
    uint64_t gathered = 0;
    for (size_t bucket = 0; bucket < bucket_count(loader->buckets); bucket++)
        gathered += hashes_in_bucket(loader->buckets, bucket);
    const struct segment *segment = loader->segment;
    bool every_page = gathered >= segment_pages(segment);
    word_add(&segment->header->uneven, gathered);
    if (every_page)
        segment_begin_bulk(segment);
    const struct sharing *sharing = &loader->filter->base.sharing;
    struct pass pass = {loader, 0};
    if (loader->shares > 1 && sharing->most_shares && every_page)
        code = run_shares(sharing, loader->shares, write_share, &pass);
    loader->pages_written += pass.pages_written;
    if (!code)
        code = write_buckets(loader, 0, bucket_count(loader->buckets));
    if (every_page)
        segment_end_bulk(segment);
    word_add(&segment->header->uneven, -gathered);
    if (code) /* the buckets that were not written wait for the next flush */
        return code;
    buckets_empty(loader->buckets);
    return refresh(loader);
}

static inline int gather(struct loader *loader, struct hash hash)
{
    int code = 0;
    while (!code && !buckets_add(loader->buckets, hash))
        code = write_pass(loader);
    return code;
}

/* Sets aside the allow-listed keys, as taking them off the list needs the keys themselves. */
__attribute__((flatten)) static int gather_chunk(struct loader *loader, const evb_key *keys,
                                                 size_t count, evb_key *listed,
                                                 size_t *listed_count)
{
    int code = refresh(loader);
    for (size_t i = 0; !code && i < count; i++) {
        __builtin_prefetch(keys[i + KEYS_AHEAD < count ? i + KEYS_AHEAD : i].data);
        struct hash hash = hash_for(&loader->view->table, keys[i]);
        if (view_lists(loader->view, hash, keys[i]))
            listed[(*listed_count)++] = keys[i];
        else
            code = gather(loader, hash);
    }
    return filter_failure(loader->filter, code);
}

int local_loader_add(struct loader *loader, const evb_key *keys, size_t count)
{
    if (loader->view->list.count > 1)
        return local_add_many(&loader->filter->base, keys, count, NULL);
    evb_key few[CHUNK];
    evb_key *all =
        count > CHUNK && loader->view->entry.allowed ? malloc(count * sizeof *all) : NULL;
    evb_key *listed = all ? all : few;
    size_t listed_count = 0;
    int code = 0;
    for (size_t done = 0; !code && done < count; done += CHUNK) {
        code = gather_chunk(loader, keys + done, chunk_size(count - done), listed, &listed_count);
        if (!code && (!all || count - done <= CHUNK)) {
            code = local_add_many(&loader->filter->base, listed, listed_count, NULL);
            listed_count = 0;
        }
    }
    free(all);
    return code;
}

int local_loader_flush(struct loader *loader, uint64_t *bytes_written)
{
    int code = filter_failure(loader->filter, write_pass(loader));
    *bytes_written = loader->pages_written * PAGE_BYTES;
    return code;
}
