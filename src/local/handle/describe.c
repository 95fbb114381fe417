/* A local filter's counts and statistics, and reading it into memory. */
#include "local/handle/filter.h"

#include "backend/info.h"
#include "base/machine.h"
#include "kind/renewals.h"
#include "local/handle/health.h"
#include "local/handle/sync.h"

static struct shape_list view_with_counts(const struct view *view, uint64_t now_ms)
{
    struct shape_list list = view_with_loads(view, now_ms);
    for (unsigned i = 0; i < list.count; i++)
        if (segment_live(view, i, now_ms))
            list.counts[i] = kind_is_dynamic(view->kind) ? list.loads[i]
                                                         : header_count(view->segments[i]->header);
    return list;
}

static uint64_t view_count(const struct view *view, uint64_t now_ms, int64_t *room)
{
    struct shape_list list = view_with_counts(view, now_ms);
    *room = kind_room(&list, now_ms);
    return kind_count(&list);
}

/* For segments that overlap. */
static struct contents measure_united(const struct view *view, uint64_t now_ms)
{
    const struct table *table = &view->table;
    struct fill_stats stats = {0};
    for (uint64_t page = 0; page < table->geometry.pages; page++) {
        shared_word united[PAGE_WORDS] = {0};
        for (unsigned i = 0; i < view->list.count; i++)
            if (segment_live(view, i, now_ms))
                page_unite(united, segment_scan(view->segments[i], page));
        table->layout->measure(&stats, table, united, 1);
    }
    return table->layout->summarize(&stats, table);
}

static void describe_renewals(const struct view *view, unsigned flags, uint64_t now_ms,
                              evb_info *info)
{
    struct shape_list list = view_with_counts(view, now_ms);
    if (!segments_overlap(&list))
        count_renewals_once(&list, info);
    else if (flags & EVB_READ_BITS)
        count_overlap_once(measure_united(view, now_ms), info);
    else
        count_overlap_once(predict_contents(&view->table, view->kind, different_keys(&list)), info);
}

static struct contents slot_contents(const struct view *view, const struct segment *segment,
                                     unsigned flags, uint64_t now_ms, evb_info *info)
{
    const struct table *table = &segment->table;
    bool timed = table->layout->tags == DEADLINES;
    struct census census = {.live = view_load_of(view, segment, now_ms),
                            .stuck = timed ? 0 : word_load(&segment->header->stuck)};
    if (flags & EVB_READ_BITS)
        census = segment_census(segment, timed ? step_at(table->slots.ttl_ms, now_ms) : 0);
    info->stuck_keys += census.stuck;
    return table->layout->predict(table, (double)census.live);
}

static int describe_segment(const struct view *view, unsigned index, const char *directory,
                            unsigned flags, uint64_t now_ms, evb_info *info)
{
    const struct segment *segment = view->segments[index];
    const struct table *table = &segment->table;
    info_add_size(info, &segment->fixed.shape);
    if (table->layout->tags)
        info_add_contents(info, &table->geometry,
                          slot_contents(view, segment, flags, now_ms, info));
    else if (segment_live(view, index, now_ms) && flags != EVB_BRIEF)
        info_add_contents(
            info, &table->geometry,
            flags & EVB_READ_BITS
                ? segment_measure(segment)
                : predict_contents(table, view->kind, view_load_of(view, segment, now_ms)));
    if (table->layout->describe)
        table->layout->describe(table, info);
    return info_add_file(info, segment_file_path(segment, directory).text);
}

int view_describe(const struct view *view, const char *directory, unsigned flags, uint64_t now_ms,
                  evb_info **info)
{
    const struct entry *entry = &view->entry;
    struct health health;
    evb_info *made = NULL;
    int code = view_health(view, &health);
    if (!code)
        code = info_new(&entry->params, entry->name, entry->has_mark ? entry->mark : NULL, &made);
    for (unsigned i = 0; !code && i < view->list.count; i++) {
        code = describe_segment(view, i, directory, flags, now_ms, made);
        uint64_t synced = word_load(&view->segments[i]->header->last_sync_ms);
        made->last_sync_ms = synced > made->last_sync_ms ? synced : made->last_sync_ms;
    }
    if (code) {
        info_free(made);
        return code;
    }
    if (entry->params.flags & EVB_REFRESH && flags != EVB_BRIEF && !kind_is_dynamic(view->kind))
        describe_renewals(view, flags, now_ms, made);
    int64_t room = 0;
    made->count = view_count(view, now_ms, &room);
    made->over_capacity = room < 0;
    if (entry->params.flags & (PARAM_GROWN | PARAM_IMPORTED))
        made->old_part_count = header_count(view->segments[0]->header);
    if (health.interrupted && flags & EVB_READ_BITS && count_follows_bits(view))
        made->count = reconcile_count(made->count, made->estimated_count);
    if (view->kind->built) {
        made->capacity = header_count(view->segments[0]->header);
        made->added = made->count > made->capacity ? made->count - made->capacity : 0;
    }
    uint64_t all_synced_ms = made->count && flags != EVB_BRIEF ? last_store_sync_ms(directory) : 0;
    made->last_sync_ms = all_synced_ms > made->last_sync_ms ? all_synced_ms : made->last_sync_ms;
    made->first_add_waits =
        !view->writing && !(view->labelled && health.boot && entry->writer_boot == health.boot);
    made->id = entry->files.id;
    made->deadline_ms = entry->deadline_ms;
    made->allowed = entry->allowed;
    made->unclean = health.unclean;
    made->sync_failed = health.sync_failed;
    made->past_cliff = view->newest->past_cliff;
    *info = made;
    return 0;
}

int filter_count(evb_filter *handle, uint64_t *count, int64_t *room)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(local(handle), false, &view, &now_ms);
    if (code)
        return filter_failure(local(handle), code);
    *count = view_count(view, now_ms, room);
    filter_leave();
    return 0;
}

int filter_room(evb_filter *handle, int64_t *room)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(local(handle), false, &view, &now_ms);
    if (code)
        return filter_failure(local(handle), code);
    *room = INT64_MAX;
    if (view->may_fill)
        (void)view_count(view, now_ms, room);
    filter_leave();
    return 0;
}

int filter_read_entry(evb_filter *handle, uint64_t *generation, uint64_t *deadline_ms)
{
    struct view *view = NULL;
    int code = filter_enter(local(handle), false, &view, &(uint64_t){0});
    if (code)
        return filter_failure(local(handle), code);
    *generation = view->generation;
    *deadline_ms = view->deadline_ms;
    filter_leave();
    return 0;
}

int filter_describe(evb_filter *handle, unsigned flags, evb_info **info)
{
    struct filter *filter = local(handle);
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = 0;
    do {
        view_release(view);
        view = NULL;
        code = flags & EVB_BRIEF ? filter_hold(filter, false, &view)
                                 : filter_snapshot(filter, OPEN_WITHOUT_ALLOWED, &view);
    } while (!code && !view_current_at(view, &now_ms));
    if (!code)
        code = view_describe(view, filter->directory, flags, now_ms, info);
    view_release(view);
    return filter_failure(filter, code);
}

int filter_warm(evb_filter *handle)
{
    struct view *view = NULL;
    int code = filter_hold(local(handle), false, &view);
    if (code)
        return filter_failure(local(handle), code);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < view->list.count; i++)
        bytes += file_bytes(&view->list.shapes[i].geometry);
    for (unsigned i = 0; i < view->list.count && bytes < machine_memory_bytes() / 8 * 7; i++)
        segment_warm(view->segments[i]);
    view_release(view);
    return 0;
}
