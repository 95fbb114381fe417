#include "local/storage/deadline.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    STOP = -1
};

static const evb_key BY_NAME = {"d", 1};
static const evb_key BY_TIME = {"t", 1};
static const evb_key EPOCH_KEY = {"e", 1};

/* Stored as it is: the catalog's last epoch when a deadline was last written. */
struct epoch_record {
    uint64_t id;
    uint64_t copied_ms;
};

struct key_bytes {
    char bytes[1 + sizeof(uint64_t) + EVB_MAX_NAME + 1];
};

static evb_key key_by_name(struct key_bytes *key, const char *name)
{
    char *end = stpcpy(mempcpy(key->bytes, BY_NAME.data, 1), name);
    return (evb_key){key->bytes, (size_t)(end - key->bytes)};
}

/* Big-endian, so that the earliest comes first. */
static evb_key key_by_time(struct key_bytes *key, uint64_t at_ms, const char *name)
{
    uint64_t time = htobe64(at_ms);
    char *end = stpcpy(mempcpy(mempcpy(key->bytes, BY_TIME.data, 1), &time, sizeof time), name);
    return (evb_key){key->bytes, (size_t)(end - key->bytes)};
}

static int parse(const struct catalog *catalog, evb_key value, void *record, size_t size)
{
    if (value.size < size)
        return fail_record(catalog);
    memcpy(record, value.data, size);
    return 0;
}

static int parse_name(const struct catalog *catalog, evb_key key, size_t start,
                      char name[static EVB_MAX_NAME + 1])
{
    if (key.size <= start || key.size - start > EVB_MAX_NAME)
        return fail_record(catalog);
    *(char *)mempcpy(name, (const char *)key.data + start, key.size - start) = '\0';
    return 0;
}

static int get(const struct catalog *catalog, evb_key key, void *record, size_t size, bool *found)
{
    evb_key value;
    int code = record_get(catalog, key, &value, found);
    return code || !*found ? code : parse(catalog, value, record, size);
}

enum standing {
    NO_RECORDS,
    ALL_STALE,
    CURRENT
};

static int read_standing(const struct catalog *catalog, enum standing *standing)
{
    struct epoch_record epoch;
    bool found = false;
    int code = get(catalog, EPOCH_KEY, &epoch, sizeof epoch, &found);
    *standing = NO_RECORDS;
    if (!code && found)
        *standing = history_copied_since(&catalog->store.history, epoch.id, epoch.copied_ms)
                        ? ALL_STALE
                        : CURRENT;
    return code;
}

static int write_epoch(struct catalog *catalog)
{
    const struct history *history = &catalog->store.history;
    struct epoch last = history->length ? history->epochs[history->length - 1] : (struct epoch){0};
    struct epoch_record record = {last.id, last.copied_ms};
    return record_put(catalog, EPOCH_KEY, (evb_key){&record, sizeof record});
}

static uint64_t time_for(const struct deadline *deadline, const struct entry *entry)
{
    return deadline_for(deadline, entry->files.id, entry->generation);
}

int deadline_read(const struct catalog *catalog, struct entry *entry)
{
    struct key_bytes key;
    struct deadline deadline;
    enum standing standing = NO_RECORDS;
    bool found = false;
    int code = get(catalog, key_by_name(&key, entry->name), &deadline, sizeof deadline, &found);
    if (!code && found)
        code = read_standing(catalog, &standing);
    entry->deadline_ms = standing == CURRENT ? time_for(&deadline, entry) : 0;
    return code;
}

struct visitor {
    const struct catalog *catalog;
    deadline_fn *visit;
    void *context;
};

static int parse_and_visit(void *context, evb_key key, evb_key value)
{
    struct visitor *visitor = context;
    char name[EVB_MAX_NAME + 1];
    struct deadline deadline;
    int code = parse_name(visitor->catalog, key, 1, name);
    if (code || (code = parse(visitor->catalog, value, &deadline, sizeof deadline)))
        return code;
    return visitor->visit(visitor->context, name, &deadline);
}

static int visit_records(const struct catalog *catalog, deadline_fn *visit, void *context)
{
    return record_each(catalog, BY_NAME, parse_and_visit,
                       &(struct visitor){catalog, visit, context});
}

int deadline_each(const struct catalog *catalog, deadline_fn *visit, void *context)
{
    enum standing standing = NO_RECORDS;
    int code = read_standing(catalog, &standing);
    return code || standing != CURRENT ? code : visit_records(catalog, visit, context);
}

/* A walk of the records by name, in step with the entries. */
struct pairing {
    const struct entry *entries;
    size_t count;
    size_t next;
    struct entry *to_fill; /* the same entries, or NULL */
    struct keylist stale;  /* names, gathered if there are none to fill */
};

static int pair(void *context, const char *name, const struct deadline *deadline)
{
    struct pairing *pairing = context;
    while (pairing->next < pairing->count && strcmp(pairing->entries[pairing->next].name, name) < 0)
        pairing->next++;
    size_t index = pairing->next;
    bool named = index < pairing->count && strcmp(pairing->entries[index].name, name) == 0;
    uint64_t at_ms = named ? time_for(deadline, &pairing->entries[index]) : 0;
    if (pairing->to_fill && at_ms)
        pairing->to_fill[index].deadline_ms = at_ms;
    if (pairing->to_fill || at_ms)
        return 0;
    return keylist_append(&pairing->stale, (evb_key){name, strlen(name) + 1});
}

int deadline_read_all(const struct catalog *catalog, struct entry *entries, size_t count)
{
    return deadline_each(catalog, pair, &(struct pairing){entries, count, .to_fill = entries});
}

int deadline_delete(struct catalog *catalog, const char *name, bool *found)
{
    struct key_bytes key;
    struct deadline deadline;
    int code = get(catalog, key_by_name(&key, name), &deadline, sizeof deadline, found);
    if (code || !*found || (code = record_delete(catalog, key_by_name(&key, name), found)))
        return code;
    return record_delete(catalog, key_by_time(&key, deadline.at_ms, name), &(bool){false});
}

int deadlines_delete_if_all_stale(struct catalog *catalog, bool *found)
{
    enum standing standing = NO_RECORDS;
    int code = read_standing(catalog, &standing);
    *found = standing == ALL_STALE;
    if (code || !*found || (code = record_delete_all(catalog, BY_NAME)) ||
        (code = record_delete_all(catalog, BY_TIME)))
        return code;
    return record_delete(catalog, EPOCH_KEY, found);
}

int deadline_write(struct catalog *catalog, const struct entry *entry)
{
    struct key_bytes key;
    struct deadline deadline = {entry->deadline_ms, entry->files.id, entry->generation};
    bool found = false;
    int code = deadline_delete(catalog, entry->name, &found);
    if (code || !deadline.at_ms || (code = deadlines_delete_if_all_stale(catalog, &found)) ||
        (code = write_epoch(catalog)) ||
        (code = record_put(catalog, key_by_time(&key, deadline.at_ms, entry->name), (evb_key){0})))
        return code;
    return record_put(catalog, key_by_name(&key, entry->name),
                      (evb_key){&deadline, sizeof deadline});
}

struct due_search {
    const struct catalog *catalog;
    uint64_t now_ms;
    struct keylist *names;
};

static int note_if_due(void *context, evb_key key, evb_key value)
{
    (void)value;
    struct due_search *search = context;
    char name[EVB_MAX_NAME + 1];
    uint64_t time = 0;
    int code = parse_name(search->catalog, key, 1 + sizeof time, name);
    if (code)
        return code;
    memcpy(&time, (const char *)key.data + 1, sizeof time);
    return be64toh(time) > search->now_ms
               ? STOP
               : keylist_append(search->names, (evb_key){name, strlen(name) + 1});
}

int deadlines_due(const struct catalog *catalog, uint64_t now_ms, struct keylist *names)
{
    int code =
        record_each(catalog, BY_TIME, note_if_due, &(struct due_search){catalog, now_ms, names});
    return code == STOP ? 0 : code;
}

int deadlines_delete_stale(struct catalog *catalog, const struct entry *entries, size_t count,
                           bool *found)
{
    struct pairing pairing = {entries, count, .to_fill = NULL};
    int code = deadlines_delete_if_all_stale(catalog, found);
    if (!code)
        code = visit_records(catalog, pair, &pairing);
    for (size_t at = 0; !code && at < pairing.stale.size;)
        code = deadline_delete(catalog, keylist_next(&pairing.stale, &at).data, &(bool){false});
    *found |= pairing.stale.count > 0;
    free(pairing.stale.bytes);
    return code;
}

int deadlines_renew_epoch(struct catalog *catalog)
{
    enum standing standing = NO_RECORDS;
    int code = read_standing(catalog, &standing);
    return code || standing != CURRENT ? code : write_epoch(catalog);
}

int deadlines_adopt_history(struct catalog *copy, const struct history *history)
{
    enum standing standing = NO_RECORDS;
    int code = deadlines_delete_if_all_stale(copy, &(bool){false});
    if (!code)
        code = read_standing(copy, &standing);
    copy->store.history = *history;
    return code || standing == NO_RECORDS ? code : write_epoch(copy);
}
