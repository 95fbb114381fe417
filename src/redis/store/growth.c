#include "redis/store/growth.h"

#include "redis/store/lease.h"
#include "redis/store/masters.h"

struct growth {
    struct lease lease;
    struct listing after;
    struct listing made; /* these two may have no segments */
    struct listing ended;
};

static int publish(struct client *client, void *context)
{
    struct growth *growth = context;
    struct setting settings[] = {listing_setting(FIELD_FILTER, &growth->after),
                                 listing_setting(FIELD_SPARE, &growth->ended)};
    int code = lease_change(&growth->lease, settings, sizeof settings / sizeof *settings);
    return code ? code : registry_write_copies(client, growth->lease.name, &growth->after);
}

static void end_oldest(struct growth *growth, const struct listing *before, unsigned count)
{
    growth->ended = listing_part(before, 0, count);
    growth->after = listing_part(before, count, before->count - count);
}

static int make_segment(struct client *client, const struct sighting *seen, struct growth *growth)
{
    struct shape_list list;
    int code = sighting_loads(client, seen, &list, false);
    if (code)
        return code;
    struct shape shape = list.kind->plan(&list, seen->now_ms);
    end_oldest(growth, &seen->listing,
               kind_has_ttl(list.kind) ? list.kind->to_delete(&list, seen->now_ms) : 0);
    if (growth->after.count == MAX_SEGMENTS || !shape_valid(&shape, &list.params))
        return fail(EVB_NO_SPACE, "it has reached the largest size that a filter can have");
    if ((code = listing_append(&growth->after, &shape)))
        return code;
    growth->made = listing_part(&growth->after, growth->after.count - 1, 1);
    if (!(code = lease_claim_newest(&growth->lease, &growth->made)))
        code = lease_allocate_newest(&growth->lease, &growth->made);
    return code ? code : lease_replicate(&growth->lease, &growth->made);
}

static int change(struct client *client, const struct sighting *seen, bool appends)
{
    struct growth growth = {0};
    int code = lease_take(&growth.lease, client, seen->name, &seen->record.fields[FIELD_FILTER]);
    if (code)
        return code == EVB_EXISTS ? 0 : code;
    if (appends)
        code = make_segment(client, seen, &growth);
    else
        end_oldest(&growth, &seen->listing, 1);
    return code ? lease_end(&growth.lease, &growth.made, code)
                : lease_end(&growth.lease, NULL, masters_replicate(client, publish, &growth));
}

int growth_append(struct client *client, const struct sighting *seen)
{
    int code = change(client, seen, true);
    /* On a full server nothing else would ever free it. */
    if (code == EVB_NO_SPACE && seen->listing.count > 1 && !sighting_answers(seen, 0))
        code = change(client, seen, false);
    return code ? fail(code, "no next segment: %s", last_error()) : 0;
}
