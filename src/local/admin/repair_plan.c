#include "local/admin/repair_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* What the headers of one id's files say. */
struct testimony {
    struct label label; /* the newest that is not retired; all zeros if there is none */
    size_t first_file;
    size_t end_file;
    struct params params;
    bool any_retired;
    bool any_unreadable;
};

static int hear(struct claims *claims, size_t file, struct claim *claim,
                struct testimony *testimony)
{
    struct header header;
    int code = read_stocked(claims->catalog->directory, claims->found.files[file], &header);
    if (code && code != EVB_DAMAGED)
        return code;
    const struct label *label = header_label(&header);
    if (label && !require_name(label->name)) /* for the report, even if the rest is damaged */
        memcpy(claim->entry.name, label->name, sizeof label->name);
    struct witness *witness = &claims->witnesses[file];
    witness->unreadable = code || labels_ruined(&header) || (label && label->generation >= MAX_ID);
    testimony->any_unreadable |= witness->unreadable;
    if (witness->unreadable || !label)
        return 0;
    if (label->generation > claims->last_generation)
        claims->last_generation = label->generation;
    if (label->retired) {
        witness->retired_by = label->generation;
        testimony->any_retired = true;
    } else if (label->generation >= testimony->label.generation) {
        testimony->label = *label;
        testimony->params = header.fixed.params;
    }
    return 0;
}

/*
 * A file outside the entry may be retired while its filter lives on. One retired in the entry's own
 * generation tells of a drop that began, and not that it was committed.
 */
static bool ended_since(const struct claims *claims, const struct testimony *testimony,
                        const struct entry *entry)
{
    for (size_t i = testimony->first_file; i < testimony->end_file; i++)
        if (entry_owns(entry, claims->found.files[i]) &&
            claims->witnesses[i].retired_by > entry->generation)
            return true;
    return false;
}

static bool rebuild_entry(struct entry *entry, const struct testimony *testimony)
{
    const struct label *label = &testimony->label;
    if (require_name(label->name))
        return false;
    entry_init(entry, label->name, (struct span){entry->files.id, label->first, label->last},
               &testimony->params);
    entry->lineage = label->lineage;
    entry->generation = label->generation;
    entry->unclean = true;
    entry->writer_boot = UNKNOWN_BOOT;
    return entry_valid(entry);
}

static enum verdict judge(const struct claims *claims, struct claim *claim,
                          const struct testimony *testimony)
{
    const struct store_record *store = &claims->catalog->store;
    uint64_t generation = testimony->label.generation;
    if (claim->recorded && claim->recorded->generation >= generation) {
        claim->entry = *claim->recorded;
        return ended_since(claims, testimony, &claim->entry) ? DELETE : KEEP;
    }
    bool disowned = !claims->catalog_lost && !claim->recorded;
    if (disowned && known_as_garbage(claims->catalog, claim->entry.files.id, generation))
        return DELETE;
    if (!generation) /* if the catalog is whole, files with no label were never committed */
        return (disowned || testimony->any_retired) && !testimony->any_unreadable ? DELETE
                                                                                  : SET_ASIDE;
    if (!rebuild_entry(&claim->entry, testimony))
        return SET_ASIDE;
    if (ended_since(claims, testimony, &claim->entry))
        return DELETE;
    return disowned && generation <= history_commits(&store->history) ? SET_ASIDE : REBUILD;
}

/* Walks the files and the entries together, as both are in order of id. */
static int collect(struct claims *claims)
{
    const struct inventory *found = &claims->found;
    for (size_t file = 0, entry = 0; file < found->count || entry < claims->entry_count;) {
        struct claim *claim = &claims->all[claims->count++];
        uint64_t id = file < found->count ? found->files[file].id : UINT64_MAX;
        if (entry < claims->entry_count && claims->entries[entry].files.id <= id) {
            claim->recorded = &claims->entries[entry++];
            id = claim->recorded->files.id;
        }
        struct testimony testimony = {.first_file = file};
        for (; file < found->count && found->files[file].id == id; file++) {
            int code = hear(claims, file, claim, &testimony);
            if (code)
                return code;
        }
        testimony.end_file = file;
        claim->entry.files.id = id;
        claim->verdict = judge(claims, claim, &testimony);
    }
    return 0;
}

typedef int order_fn(const void *, const void *);

static int order_lineages(const void *first, const void *second)
{
    uint64_t a = (*(struct claim *const *)first)->entry.lineage;
    uint64_t b = (*(struct claim *const *)second)->entry.lineage;
    return (a > b) - (a < b);
}

static int order_names(const void *first, const void *second)
{
    return strcmp((*(struct claim *const *)first)->entry.name,
                  (*(struct claim *const *)second)->entry.name);
}

/* Of the standing claims that `order` calls equal, all but the latest get `verdict`. */
static void settle_disputes(const struct claims *claims, struct claim **rivals, order_fn *order,
                            enum verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < claims->count; i++)
        if (claim_stands(&claims->all[i]))
            rivals[count++] = &claims->all[i];
    qsort((void *)rivals, count, sizeof(struct claim *), order);
    for (size_t best = 0, i = 1; i < count; i++) {
        if (order((void *)&rivals[best], (void *)&rivals[i]) != 0) {
            best = i;
        } else if (rivals[i]->entry.generation > rivals[best]->entry.generation) {
            rivals[best]->verdict = verdict;
            best = i;
        } else {
            rivals[i]->verdict = verdict;
        }
    }
}

int claims_judge(struct claims *claims)
{
    size_t most = claims->found.count + claims->entry_count + 1;
    claims->witnesses = calloc(most, sizeof *claims->witnesses);
    claims->all = calloc(most, sizeof *claims->all);
    struct claim **rivals = calloc(most, sizeof(struct claim *));
    int code = claims->witnesses && claims->all && rivals ? collect(claims) : fail_memory();
    if (!code) {
        settle_disputes(claims, rivals, order_lineages, DELETE); /* cleared or replaced */
        settle_disputes(claims, rivals, order_names, SET_ASIDE);
    }
    free((void *)rivals);
    return code;
}

void claims_free(struct claims *claims)
{
    free(claims->entries);
    free(claims->found.files);
    free(claims->witnesses);
    free(claims->all);
}
