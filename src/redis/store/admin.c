#include "redis/store/admin.h"

#include <stdlib.h>
#include <string.h>

#include "backend/info.h"
#include "base/sys.h"
#include "format/export_format.h"
#include "redis/store/masters.h"
#include "redis/store/shards.h"

static int fail_withdrawn(void)
{
    return fail(EVB_DAMAGED, "its catalog entry has changed");
}

static int read_current(struct client *client, const char *name, const struct placement *placement,
                        struct record *record)
{
    struct placement now;
    int code = registry_find(client, name, record, &now);
    return code == EVB_NOT_FOUND || (!code && now.id != placement->id) ? fail_withdrawn() : code;
}

/* The mark is read first, so that the count and the bits hold all that it speaks of. */
static int read_state(struct client *client, const char *name, const struct placement *placement,
                      bool surveys, struct record *record, uint64_t *count)
{
    int code = read_current(client, name, placement, record);
    return code ? code : (surveys ? shards_survey : shards_count)(client, placement, count);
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

int admin_describe(struct client *client, const char *name, const struct placement *placement,
                   unsigned flags, evb_info **info)
{
    struct record record;
    uint64_t count = 0;
    struct measure measure = {0};
    const struct table *table = &measure.table;
    table_init(&measure.table, &placement->shape.geometry, NULL);
    int code = read_state(client, name, placement, flags & SURVEY_SHARDS, &record, &count);
    if (!code && flags & EVB_READ_BITS)
        code = shards_read(client, placement, measure_pages, &measure);
    if (!code)
        code = info_new(&placement->params, name, record_mark(&record), info);
    if (code)
        return code;
    info_add_size(*info, &placement->shape);
    info_add_contents(*info, &table->geometry,
                      flags & EVB_READ_BITS
                          ? table->layout->summarize(&measure.stats, table)
                          : predict_contents(table, kind_of(&placement->params), count));
    (*info)->id = placement->id;
    (*info)->count = count;
    (*info)->over_capacity = placement_room(placement, count) < 0;
    (*info)->unclean = record.fields[FIELD_UNCLEAN].size;
    (*info)->last_sync_ms = strtoull(record.fields[FIELD_SYNCED].bytes, NULL, 10);
    return 0;
}

struct sync {
    const char *name;
    const struct placement *placement;
    const char *mark;
    bool recovered;
    uint64_t began_ms;
};

static int touch_shards(struct client *client, void *context)
{
    return shards_touch(client, ((const struct sync *)context)->placement);
}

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
    struct setting guard = placement_setting(FIELD_FILTER, sync->placement);
    int code = registry_change(client, sync->name, guard, settings, count);
    return code == EVB_BUSY ? fail_withdrawn() : code;
}

int admin_sync(struct client *client, const char *name, const struct placement *placement,
               const char *mark, unsigned flags)
{
    struct sync sync = {name, placement, mark, flags & EVB_RECOVERED, sys_now_ms()};
    struct record record;
    int code = read_current(client, name, placement, &record);
    if (!code)
        code = masters_replicate(client, touch_shards, &sync);
    if (code)
        return code;
    const char *old_mark = record_mark(&record);
    bool moves = mark && !(old_mark && strcmp(mark, old_mark) == 0);
    if (moves && record.fields[FIELD_UNCLEAN].size && !sync.recovered)
        return fail(EVB_UNCLEAN, "it is unclean, so its mark cannot move: replay the adds since "
                                 "the mark, then sync it as recovered");
    return masters_replicate(client, record_sync, &sync);
}

static int export_pages(void *stream, const void *pages, size_t bytes)
{
    return export_write(stream, pages, bytes);
}

int admin_export(struct client *client, const char *name, const struct placement *placement, int fd,
                 bool *started)
{
    struct record record;
    uint64_t count = 0;
    int code = read_state(client, name, placement, true, &record, &count);
    if (code)
        return code;
    *started = true;
    struct export_stream stream;
    struct export_head head = {.segments = 1,
                               .params = placement->params,
                               .unclean = record.fields[FIELD_UNCLEAN].size > 0};
    code = export_write_head(&stream, fd, head, record_mark(&record));
    if (!code)
        code = export_write_segment(&stream, &placement->shape, count);
    if (!code)
        code = shards_read(client, placement, export_pages, &stream);
    if (!code)
        code = export_write(&stream, &(struct export_tail){0}, sizeof(struct export_tail));
    return code ? code : export_write_end(&stream);
}
