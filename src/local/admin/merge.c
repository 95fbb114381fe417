/* The union of fixed filters. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "layout/hash.h"
#include "local/admin/admin.h"
#include "local/handle/health.h"
#include "local/handle/sync.h"
#include "local/keys/keys.h"

static int require_fixed(const struct view *view)
{
    if (view->kind->merges)
        return 0;
    return fail(EVB_MISMATCH, "the kind of '%s' is %s, and only fixed filters can be merged",
                view->entry.name, view->kind->name);
}

static int require_same_layout(const struct view *target, const struct view *source)
{
    int code = require_fixed(source);
    if (code)
        return code;
    struct params wanted = target->entry.params;
    wanted.flags &= ~EVB_RANDOM_SEED; /* the seeds themselves must be equal */
    if (params_match(&source->entry.params, &wanted))
        return fail(EVB_MISMATCH, "cannot merge '%s' in: %s", source->entry.name, last_error());
    const struct geometry *a = &target->newest->table.geometry;
    const struct geometry *b = &source->newest->table.geometry;
    if (memcmp(a, b, sizeof *a) == 0 && target->table.hasher.wide == source->table.hasher.wide)
        return 0;
    return fail(EVB_MISMATCH,
                "cannot merge '%s' in: its bits are laid out differently (m and k differ), though "
                "its options are the same; add its keys instead",
                source->entry.name);
}

static void merge_bits(const struct segment *target, struct view *const *sources, size_t count)
{
    const struct layout *layout = target->table.layout;
    struct header *header = target->header;
    uint64_t before = header_count(header);
    uint64_t incoming = 0;
    uint64_t largest = before;
    for (size_t i = 0; i < count; i++) {
        uint64_t keys = header_count(sources[i]->newest->header);
        incoming += keys;
        largest = keys > largest ? keys : largest;
    }
    word_add(&header->uneven, incoming); /* for verify, while only some pages have them */
    struct fill_stats stats = {0};
    bool changed = false;
    for (uint64_t page = 0; page < segment_pages(target); page++) {
        shared_word *words = segment_scan(target, page);
        for (size_t i = 0; i < count; i++)
            changed |= layout->combine(words, segment_scan(sources[i]->newest, page));
        layout->measure(&stats, &target->table, words, 1);
    }
    /* Nothing tells how many keys the filters shared, except the bits. */
    uint64_t estimate = (uint64_t)llround(layout->summarize(&stats, &target->table).keys);
    uint64_t meanwhile = header_count(header) - before;
    uint64_t most = before + incoming + meanwhile;
    if (changed || reconcile_count(before, estimate) != before)
        header_set_count(header, estimate < largest ? largest : estimate > most ? most : estimate);
    uint64_t incoming_now = 0;
    uint64_t uneven = 0;
    for (size_t i = 0; i < count; i++) {
        incoming_now += header_count(sources[i]->newest->header);
        uneven += word_load(&sources[i]->newest->header->uneven);
    }
    if (incoming_now > incoming) /* writers of a source fill its later pages more */
        uneven += incoming_now - incoming;
    word_add(&header->uneven, (changed ? uneven : 0) - incoming);
}

static bool any_holds(struct view *const *sources, size_t count, evb_key key)
{
    for (size_t i = 0; i < count; i++) {
        const struct view *source = sources[i];
        struct hash hash = hash_key(&source->table.hasher, key.data, key.size);
        if (segment_holds(source->newest, &(struct query){.hash = hash}) &&
            !view_lists(source, hash, key))
            return true;
    }
    return false;
}

/* A source may really have been given a key that the target lists, which must not stay absent. */
static int unlist_merged(const char *directory, const struct view *target,
                         struct view *const *sources, size_t count)
{
    struct keylist listed = {0};
    int code = allow_list_keys(&target->allowed, directory, &target->entry, &listed);
    evb_key *keys = code ? NULL : malloc((listed.count + 1) * sizeof *keys);
    if (!code && !keys)
        code = fail_memory();
    size_t found = 0;
    for (size_t at = 0; !code && at < listed.size;) {
        keys[found] = keylist_next(&listed, &at);
        found += any_holds(sources, count, keys[found]);
    }
    if (found)
        code = allow_take_off(directory, target, keys, found, NULL);
    free(keys);
    free(listed.bytes);
    return code;
}

static int require_mergeable(const struct view *target, struct view *const *sources, size_t count)
{
    int code = require_fixed(target);
    for (size_t i = 0; !code && i < count; i++)
        code = require_same_layout(target, sources[i]);
    return code;
}

static int merge_views(const char *directory, const struct view *target,
                       struct view *const *sources, size_t count)
{
    int code = require_mergeable(target, sources, count);
    bool unclean = false;
    for (size_t i = 0; !code && i < count; i++) {
        struct health health;
        code = view_health(sources[i], &health);
        unclean |= health.unclean;
    }
    if (!code && unclean) /* the union lacks whatever they lack */
        code = mark_unclean(directory, target, false);
    if (code)
        return code;
    merge_bits(target->newest, sources, count);
    return unlist_merged(directory, target, sources, count);
}

static int merge_into(struct filter *filter, struct view *const *sources, size_t count)
{
    /* Checked before it is opened for writing, so that a mismatch changes nothing at all. */
    struct view *target = NULL;
    int code = filter_hold(filter, false, &target);
    if (!code)
        code = require_mergeable(target, sources, count);
    for (uint64_t merged = 0; !code;) {
        view_release(target);
        target = NULL;
        code = filter_hold(filter, true, &target);
        if (code || target->entry.files.id == merged)
            break;
        merged = target->entry.files.id;
        code = merge_views(filter->directory, target, sources, count);
        code = code == SWAPPED ? 0 : code;
    }
    view_release(target);
    return code;
}

int local_merge(evb_filter *filter, evb_filter *const *sources, size_t count)
{
    int code = 0;
    struct view **views = calloc(count + 1, sizeof(struct view *));
    if (!views)
        return fail_memory();
    for (size_t i = 0; !code && i < count; i++)
        code = filter_failure(local(sources[i]), filter_snapshot(local(sources[i]), 0, &views[i]));
    if (!code)
        code = filter_failure(local(filter), merge_into(local(filter), views, count));
    for (size_t i = 0; i < count; i++)
        view_release(views[i]);
    free((void *)views);
    return code ? code : filter_sync(filter, NULL, 0);
}
