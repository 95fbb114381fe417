#include "redis/store/admin.h"

#include <stdlib.h>
#include <string.h>

#include "backend/info.h"
#include "base/sys.h"
#include "format/export_format.h"
#include "kind/renewals.h"
#include "redis/store/masters.h"
#include "redis/store/shards.h"

int admin_count(struct redis_view *view, uint64_t *count, int64_t *room)
{
    struct shape_list list;
    int code = is_segmented(&view->entry.head) ? redis_view_renew(view) : 0;
    if (code || (code = redis_view_loads(view, &list, true)))
        return code;
    *count = kind_count(&list);
    *room = kind_room(&list, view->now_ms);
    return 0;
}

/* The mark is read first, so that the counts and the bits hold all that it speaks of. */
static int read_state(struct redis_view *view, bool surveys)
{
    int code = redis_view_renew(view);
    return code || !surveys ? code : redis_view_visit(view, shards_survey);
}

struct measure {
    struct table table;
    struct fill_stats stats;
};

static int measure_pages(void *context, const void *pages, size_t bytes)
{
    struct measure *measure = context;
    measure->table.layout->measure(&measure->stats, &measure->table, pages, bytes / PAGE_BYTES);
    return 0;
}

static int describe_contents(struct client *client, const struct placement *segment, uint64_t load,
                             unsigned flags, evb_info *info)
{
    struct measure measure = {0};
    const struct table *table = &measure.table;
    table_init(&measure.table, &segment->shape.geometry, NULL);
    int code = flags & EVB_READ_BITS ? shards_read(client, segment, measure_pages, &measure) : 0;
    if (!code)
        info_add_contents(info, &table->geometry,
                          flags & EVB_READ_BITS
                              ? table->layout->summarize(&measure.stats, table)
                              : predict_contents(table, kind_of(&segment->params), load));
    return code;
}

/* ORs a run of shards, in each segment that answers, into `united`. */
static int unite_run(const struct redis_view *view, struct shard_run run, shared_word *united)
{
    size_t bytes = shard_run_bytes(&run);
    memset((void *)united, 0, bytes);
    int code = 0;
    for (uint64_t i = 0; !code && i < view->entry.count; i++) {
        struct placement segment = redis_entry_segment(&view->entry, i);
        struct shard_run own = {&segment, run.first, run.count, run.pages, 0};
        if (shard_bytes(&segment, 0) != shard_bytes(run.placement, 0))
            return fail(EVB_DAMAGED, "its parts are stored in Redis keys of different sizes, where "
                                     "they should be alike");
        if (!redis_view_answers(view, i) || (code = shards_fetch(view->client, &own)))
            continue;
        for (size_t at = 0; at < bytes; at += PAGE_BYTES)
            page_unite(united + at / sizeof *united, (const void *)(run.pages + at));
    }
    return code;
}

/* For segments that overlap. */
static int measure_united(const struct redis_view *view, struct measure *measure)
{
    struct placement first = redis_entry_segment(&view->entry, 0);
    struct shard_run run = {&first, .pages = malloc(COPY_RUN_BYTES)};
    shared_word *united = malloc(COPY_RUN_BYTES);
    int code = run.pages && united ? 0 : fail_memory();
    while (!code && shard_run_next(&run, COPY_RUN_BYTES))
        if (!(code = unite_run(view, run, united)))
            code = measure_pages(measure, (const void *)united, shard_run_bytes(&run));
    free(run.pages);
    free((void *)united);
    return code;
}

static int describe_renewals(const struct redis_view *view, const struct shape_list *list,
                             unsigned flags, evb_info *info)
{
    struct measure measure = {0};
    const struct table *table = &measure.table;
    table_init(&measure.table, &list->shapes[0].geometry, NULL);
    int code = 0;
    if (!segments_overlap(list))
        count_renewals_once(list, info);
    else if (!(flags & EVB_READ_BITS))
        count_overlap_once(predict_contents(table, list->kind, different_keys(list)), info);
    else if (!(code = measure_united(view, &measure)))
        count_overlap_once(table->layout->summarize(&measure.stats, table), info);
    return code;
}

int admin_describe(struct redis_view *view, unsigned flags, evb_info **info)
{
    struct shape_list list = {0};
    evb_info *made = NULL;
    int code = read_state(view, flags & SURVEY_SHARDS);
    if (code ||
        (code = info_new(&view->entry.head.params, view->name, record_mark(&view->record), &made)))
        return code;
    code = redis_view_loads(view, &list, true);
    for (unsigned i = 0; !code && i < list.count; i++) {
        struct placement segment = redis_entry_segment(&view->entry, i);
        info_add_size(made, &segment.shape);
        if (redis_view_answers(view, i))
            code = describe_contents(view->client, &segment, list.loads[i], flags, made);
    }
    if (!code && list.params.flags & EVB_REFRESH)
        code = describe_renewals(view, &list, flags, made);
    if (code) {
        info_free(made);
        return code;
    }
    made->count = kind_count(&list);
    made->id = placement_identity(&view->entry.head);
    made->over_capacity = kind_room(&list, view->now_ms) < 0;
    made->old_part_count = made->grown ? list.counts[0] : 0;
    made->unclean = view->record.fields[FIELD_UNCLEAN].size;
    made->last_sync_ms = strtoull(view->record.fields[FIELD_SYNCED].bytes, NULL, 10);
    *info = made;
    return 0;
}

struct sync {
    const struct redis_view *view;
    const char *mark;
    bool recovered;
    uint64_t began_ms;
};

static int touch_shards(struct client *client, void *context)
{
    (void)client;
    return redis_view_visit(((const struct sync *)context)->view, shards_touch);
}

/* As it writes to the catalog, waiting for this also waits for the entry. */
static int record_sync(struct client *client, void *context)
{
    const struct sync *sync = context;
    struct value time;
    struct value mark;
    struct setting settings[3] = {number_setting(&time, FIELD_SYNCED, sync->began_ms)};
    size_t count = 1;
    if (sync->mark)
        settings[count++] = mark_setting(&mark, sync->mark);
    if (sync->recovered)
        settings[count++] = text_setting(FIELD_UNCLEAN, "");
    /* It holds while the name has this filter, whatever its segments. */
    struct setting guard = {FIELD_FILTER, &sync->view->entry.head, sizeof(struct placement), NULL};
    int code = redis_catalog_change(client, sync->view->name, &guard, 1, settings, count);
    return code == EVB_BUSY ? fail(EVB_DAMAGED, "its record on the server changed unexpectedly")
                            : code;
}

int admin_sync(struct redis_view *view, const char *mark, unsigned flags)
{
    struct sync sync = {view, mark, flags & EVB_RECOVERED, sys_now_ms()};
    int code = redis_view_renew(view);
    if (code || (code = masters_replicate(view->client, touch_shards, &sync)))
        return code;
    const char *old_mark = record_mark(&view->record);
    bool moves = mark && !(old_mark && strcmp(mark, old_mark) == 0);
    if (moves && view->record.fields[FIELD_UNCLEAN].size && !sync.recovered)
        return fail_mark_while_unclean();
    return masters_replicate(view->client, record_sync, &sync);
}

static int export_pages(void *stream, const void *pages, size_t bytes)
{
    return export_write(stream, pages, bytes);
}

static int export_segment(struct client *client, const struct placement *segment,
                          struct export_stream *stream)
{
    uint64_t count = 0;
    uint64_t load = 0;
    int code = shards_count(client, segment, &count);
    if (!code)
        code = export_write_segment(stream, &segment->shape, count);
    if (!code)
        code = shards_read(client, segment, export_pages, stream);
    if (!code && is_segmented(segment))
        code = shards_add_load(client, segment, 0, &load);
    uint64_t uncounted = load > count ? load - count : 0;
    bool reserves = kind_of(&segment->params)->reserves_room;
    /* Keys that came during the export may be in some pages and not in others. */
    struct export_tail tail = {reserves ? count + uncounted : uncounted, uncounted};
    return code ? code : export_write(stream, &tail, sizeof tail);
}

int admin_export(struct redis_view *view, int fd, bool *started)
{
    int code = read_state(view, true);
    if (code)
        return code;
    *started = true;
    uint64_t first = 0; /* expired ones could be deleted under us */
    while (first + 1 < view->entry.count && !redis_view_answers(view, first))
        first++;
    struct export_stream stream;
    struct export_head head = {.segments = (uint32_t)(view->entry.count - first),
                               .params = view->entry.head.params,
                               .unclean = view->record.fields[FIELD_UNCLEAN].size > 0};
    code = export_write_head(&stream, fd, head, record_mark(&view->record));
    for (uint64_t i = first; !code && i < view->entry.count; i++) {
        struct placement segment = redis_entry_segment(&view->entry, i);
        code = export_segment(view->client, &segment, &stream);
    }
    return code ? code : export_write_end(&stream);
}
