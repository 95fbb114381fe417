#include "local/storage/entry.h"

#include <stdlib.h>
#include <string.h>

#include "format/versions.h"
#include "local/storage/deadline.h"

enum {
    ENTRY_TAG = 'f',
    FIXED_BYTES = offsetof(struct entry, mark)
};

static const evb_key ALL_ENTRIES = {(const char[]){ENTRY_TAG}, 1};

struct entry_key {
    char bytes[1 + EVB_MAX_NAME + 1];
};

void entry_init(struct entry *entry, const char *name, struct segment_range files,
                const struct params *params)
{
    *entry = (struct entry){.files = files, .lineage = files.id, .params = *params};
    memcpy(entry->name, name, strlen(name) + 1);
}

void entry_set_mark(struct entry *entry, const char *mark)
{
    entry->has_mark = true;
    memcpy(entry->mark, mark, strlen(mark) + 1);
}

bool entry_known(const struct entry *entry)
{
    return params_known(&entry->params) && !entry->unused;
}

unsigned entry_version(const struct entry *entry)
{
    return entry_known(entry) && !entry->allow_file ? params_version(&entry->params)
                                                    : EXTENSIBLE_VERSION;
}

bool entry_valid(const struct entry *entry)
{
    const struct segment_range *files = &entry->files;
    bool known = entry_known(entry);
    unsigned most = known ? kind_max_segments(kind_of(&entry->params)) : MAX_SEGMENTS;
    return files->id >= 1 && files->id <= MAX_ID && files->last <= MAX_ID &&
           files->first <= files->last && files->last - files->first < most && entry->lineage &&
           (!known || params_valid(&entry->params)) && !require_name(entry->name) &&
           !require_mark(entry->mark);
}

int require_known(const struct entry *entry)
{
    return entry_known(entry) ? 0 : fail_unknown("it");
}

static evb_key key_for_name(struct entry_key *key, const char *name)
{
    key->bytes[0] = ENTRY_TAG;
    memcpy(key->bytes + 1, name, strlen(name) + 1);
    return (evb_key){key->bytes, 1 + strlen(name)};
}

static int parse(const struct catalog *catalog, evb_key key, evb_key value, struct entry *entry)
{
    *entry = (struct entry){0};
    if (key.size - 1 > EVB_MAX_NAME || value.size < FIXED_BYTES ||
        value.size - FIXED_BYTES > EVB_MAX_MARK)
        return fail_record(catalog);
    memcpy(entry, value.data, value.size);
    memcpy(entry->name, (const char *)key.data + 1, key.size - 1);
    bool valid = strlen(entry->name) == key.size - 1 && entry_valid(entry);
    return valid && entry_version(entry) <= catalog->store.version ? 0 : fail_record(catalog);
}

int entry_get(const struct catalog *catalog, const char *name, struct entry *entry)
{
    struct entry_key bytes;
    evb_key key = key_for_name(&bytes, name);
    evb_key value;
    bool found = false;
    int code = record_get(catalog, key, &value, &found);
    if (!code && !found)
        return fail(EVB_NOT_FOUND, "no such filter in %s", catalog->directory);
    if (!code)
        code = parse(catalog, key, value, entry);
    return code ? code : deadline_read(catalog, entry);
}

static bool continues(const struct entry *entry, const struct entry *known)
{
    bool same = entry->lineage == known->lineage || entry->files.id == known->files.id;
    for (unsigned i = 0; i < MAX_ALIASES; i++)
        same |= entry->aliases[i] == known->lineage;
    return same;
}

struct search {
    const struct catalog *catalog;
    const struct entry *known;
    struct entry *entry;
};

enum {
    FOUND = -1
};

static int try_entry(void *context, evb_key key, evb_key value)
{
    struct search *search = context;
    int code = parse(search->catalog, key, value, search->entry);
    return !code && continues(search->entry, search->known) ? FOUND : code;
}

int entry_follow_in_place(const struct catalog *catalog, const struct entry *known,
                          struct entry *entry)
{
    int code = entry_get(catalog, known->name, entry);
    if (code ? code != EVB_NOT_FOUND : continues(entry, known))
        return code ? code : require_known(entry);
    return fail(EVB_DROPPED, "it was dropped or renamed while it was open");
}

int entry_follow(const struct catalog *catalog, const struct entry *known, struct entry *entry)
{
    int code = entry_follow_in_place(catalog, known, entry);
    if (code != EVB_DROPPED)
        return code;
    code = record_each(catalog, ALL_ENTRIES, try_entry, &(struct search){catalog, known, entry});
    if (code != FOUND)
        return code ? code : fail(EVB_DROPPED, "it was dropped while it was open");
    code = deadline_read(catalog, entry);
    return code ? code : require_known(entry);
}

int entry_follow_files(const struct catalog *catalog, const struct entry *known,
                       struct entry *entry)
{
    int code = entry_follow(catalog, known, entry);
    return !code && entry->files.id != known->files.id ? SWAPPED : code;
}

int entry_put(struct catalog *catalog, const struct entry *entry)
{
    struct entry_key key;
    if (catalog->store.version < entry_version(entry))
        catalog->store.version = entry_version(entry);
    int code = catalog_will_change(catalog, entry->files.id);
    return code ? code
                : record_put(catalog, key_for_name(&key, entry->name),
                             (evb_key){entry, FIXED_BYTES + strlen(entry->mark)});
}

int entry_delete(struct catalog *catalog, const char *name)
{
    struct entry_key key;
    bool found = false;
    return record_delete(catalog, key_for_name(&key, name), &found);
}

struct visitor {
    const struct catalog *catalog;
    entry_fn *visit;
    void *context;
};

static int parse_and_visit(void *context, evb_key key, evb_key value)
{
    struct visitor *visitor = context;
    struct entry entry;
    int code = parse(visitor->catalog, key, value, &entry);
    return code ? code : visitor->visit(visitor->context, &entry);
}

int entry_each(const struct catalog *catalog, entry_fn *visit, void *context)
{
    return record_each(catalog, ALL_ENTRIES, parse_and_visit,
                       &(struct visitor){catalog, visit, context});
}

struct collection {
    const struct catalog *catalog;
    struct entry *entries; /* NULL while counting */
    size_t count;
    size_t room;
};

static int collect(void *context, evb_key key, evb_key value)
{
    struct collection *all = context;
    size_t index = all->count++;
    if (all->entries && index == all->room) /* a commit came in between */
        return fail_record(all->catalog);
    return all->entries ? parse(all->catalog, key, value, &all->entries[index]) : 0;
}

int entry_all(const struct catalog *catalog, struct entry **entries, size_t *count)
{
    struct collection all = {.catalog = catalog};
    *entries = NULL;
    *count = 0;
    int code = record_each(catalog, ALL_ENTRIES, collect, &all);
    if (code)
        return code;
    all = (struct collection){catalog, malloc((all.count + 1) * sizeof **entries), 0, all.count};
    code = all.entries ? record_each(catalog, ALL_ENTRIES, collect, &all) : fail_memory();
    if (!code)
        code = deadline_read_all(catalog, all.entries, all.count);
    *entries = all.entries;
    *count = code ? 0 : all.count;
    return code;
}

int read_all_entries(struct catalog *catalog, const char *directory, struct entry **entries,
                     size_t *count)
{
    unsigned tries = 0;
    int code = 0;
    *entries = NULL;
    do {
        free(*entries);
        *entries = NULL;
        *count = 0;
        if (!(code = catalog_peek(catalog, directory, tries)))
            code = entry_all(catalog, entries, count);
    } while (!catalog_confirm(catalog, code, 0, &tries));
    return code;
}
