/* The next segment of a growing or expiring filter. */
#include "redis/store/lease.h"
#include "redis/store/masters.h"
#include "redis/store/segmented.h"

struct growth {
    struct lease lease;
    struct redis_entry after;
    struct redis_entry made; /* these two may have no segments */
    struct redis_entry ended;
};

static int publish(struct client *client, void *context)
{
    struct growth *growth = context;
    struct setting settings[] = {entry_setting(FIELD_FILTER, &growth->after),
                                 entry_setting(FIELD_SPARE, &growth->ended)};
    int code = lease_change(&growth->lease, settings, sizeof settings / sizeof *settings);
    return code ? code : redis_catalog_write_copies(client, growth->lease.name, &growth->after);
}

static void end_oldest(struct growth *growth, const struct redis_entry *before, unsigned count)
{
    growth->ended = redis_entry_part(before, 0, count);
    growth->after = redis_entry_part(before, count, before->count - count);
}

static int make_segment(const struct redis_view *view, struct growth *growth)
{
    struct shape_list list;
    struct shape shape;
    unsigned ending = 0;
    int code = redis_view_loads(view, &list, false);
    if (code || (code = plan_next_segment(&list, view->now_ms, &shape, &ending)))
        return code;
    end_oldest(growth, &view->entry, ending);
    if ((code = redis_entry_append(&growth->after, &shape)))
        return code;
    growth->made = redis_entry_part(&growth->after, growth->after.count - 1, 1);
    if (!(code = lease_claim_newest(&growth->lease, &growth->made)))
        code = lease_allocate_newest(&growth->lease, &growth->made);
    return code ? code : lease_replicate(&growth->lease, &growth->made);
}

static int change(const struct redis_view *view, bool appends)
{
    struct growth growth = {0};
    int code =
        lease_take(&growth.lease, view->client, view->name, &view->record.fields[FIELD_FILTER]);
    if (code)
        return code == EVB_EXISTS ? 0 : code;
    if (appends)
        code = make_segment(view, &growth);
    else
        end_oldest(&growth, &view->entry, 1);
    return code ? lease_end(&growth.lease, &growth.made, code)
                : lease_end(&growth.lease, NULL, masters_replicate(view->client, publish, &growth));
}

int growth_append(const struct redis_view *view)
{
    int code = change(view, true);
    /* On a full server nothing else would ever free it. */
    if (code == EVB_NO_SPACE && view->entry.count > 1 && !redis_view_answers(view, 0))
        code = change(view, false);
    return code ? fail(code, "cannot make room for new keys: %s", last_error()) : 0;
}
