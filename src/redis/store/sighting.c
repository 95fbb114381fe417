#include "redis/store/sighting.h"

#include <stdio.h>
#include <string.h>

#include "redis/store/lease.h"
#include "redis/store/shards.h"

enum {
    MOST_SEARCHES = 8 /* as the name of a lost filter never has an entry */
};

static bool descends(const struct placement *later, const struct placement *known)
{
    return later->lineage == known->lineage || placement_continues(later, known);
}

/* Only after a rename or a drop, so it may take a round trip for each filter. */
static int search_names(struct client *client, struct sighting *seen, struct listing *found,
                        bool *one_left)
{
    struct names names;
    const struct value *entry = &seen->record.fields[FIELD_FILTER];
    int code = registry_names(client, &names);
    size_t index = 0;
    for (; !code && index < names.count; index++) {
        if ((code = registry_read(client, names.names[index], &seen->record)))
            break;
        *one_left |= !entry->size;
        if (!listing_parse(entry->bytes, entry->size, found) &&
            descends(&found->head, &seen->listing.head))
            break;
    }
    if (!code && index == names.count)
        code = fail(EVB_DROPPED, "it was dropped, or the server was flushed");
    if (!code)
        (void)snprintf(seen->name, sizeof seen->name, "%s", names.names[index]);
    registry_free_names(&names);
    return code;
}

/* A filter that left its name during a search may be ours, renamed again. */
static int search_other_names(struct client *client, struct sighting *seen, struct listing *found)
{
    for (unsigned searches = 1;; searches++) {
        bool one_left = false;
        int code = search_names(client, seen, found, &one_left);
        if (code != EVB_DROPPED || !one_left || searches == MOST_SEARCHES)
            return code;
    }
}

static int read_entry(struct client *client, struct sighting *seen)
{
    struct listing found;
    int code = registry_find(client, seen->name, &seen->record, &found);
    if (code == EVB_NOT_FOUND || (!code && !descends(&found.head, &seen->listing.head)))
        code = search_other_names(client, seen, &found);
    if (!code)
        seen->listing = found;
    return code;
}

static bool has_ttl(const struct sighting *seen)
{
    return kind_has_ttl(kind_of(&seen->listing.head.params));
}

/* TIME has no key, so only reading the entry shows whether the right node was asked. */
int sighting_renew(struct client *client, struct sighting *seen)
{
    int code = 0;
    bool timed = false;
    do {
        unsigned asked = registry_node(client);
        timed = has_ttl(seen);
        code = timed ? registry_time(client, &seen->now_ms) : 0;
        if (!code)
            code = read_entry(client, seen);
        timed &= asked == registry_node(client);
    } while (!code && has_ttl(seen) && !timed);
    return code;
}

/* Or undoes it, if its process has died. */
static int await_rename(struct client *client, struct sighting *seen)
{
    struct lease lease;
    int code = lease_take(&lease, client, seen->name, &seen->record.fields[FIELD_FILTER]);
    if (!code)
        code = lease_end(&lease, NULL, 0);
    return code && code != EVB_EXISTS ? code : sighting_renew(client, seen);
}

int sighting_explain_damage(struct client *client, struct sighting *seen, bool wrote)
{
    struct saved_error damage = save_error(EVB_DAMAGED);
    struct listing used = seen->listing;
    char name[sizeof seen->name];
    memcpy(name, seen->name, sizeof name);
    int code = sighting_renew(client, seen);
    bool changed = !code && seen->record.fields[FIELD_MOVING].size;
    if (changed)
        code = await_rename(client, seen);
    if (code && code != EVB_DROPPED)
        return code == EVB_UNAVAILABLE ? restore_error(&damage) : code;
    struct saved_error outcome = save_error(code);
    changed |= strcmp(name, seen->name) != 0 || used.head.checksum != seen->listing.head.checksum;
    for (uint64_t i = 0; i < used.count; i++) {
        struct placement segment = listing_segment(&used, i);
        if (!code && listing_find(&seen->listing, segment.id) >= 0)
            continue;
        changed = true;
        if (wrote) /* nobody else will come back for them */
            (void)shards_delete_remade(client, &segment);
    }
    return restore_error(changed ? &outcome : &damage);
}

bool sighting_answers(const struct sighting *seen, uint64_t index)
{
    if (!has_ttl(seen))
        return true;
    struct shape_list list = listing_shapes(&seen->listing);
    return list.kind->answers(&list, (unsigned)index, seen->now_ms);
}

int sighting_loads(struct client *client, const struct sighting *seen, struct shape_list *list,
                   bool with_counts)
{
    *list = listing_shapes(&seen->listing);
    int code = 0;
    for (unsigned i = 0; !code && i < list->count; i++) {
        struct placement segment = listing_segment(&seen->listing, i);
        bool answers = sighting_answers(seen, i);
        if (answers && (with_counts || !has_ttl(seen)))
            code = shards_count(client, &segment, &list->counts[i]);
        list->loads[i] = list->counts[i];
        if (!code && answers && has_ttl(seen))
            code = shards_add_load(client, &segment, 0, &list->loads[i]);
    }
    return code;
}

int sighting_visit(struct client *client, const struct sighting *seen,
                   int (*visit)(struct client *client, const struct placement *segment))
{
    int code = 0;
    for (uint64_t i = 0; !code && i < seen->listing.count; i++) {
        struct placement segment = listing_segment(&seen->listing, i);
        code = sighting_answers(seen, i) ? visit(client, &segment) : 0;
    }
    return code;
}
