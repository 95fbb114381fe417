/*
 * A store's names and totals, without opening its filters. The store handle keeps a row for each,
 * and reads the catalog again only after a commit. A filter that is as it was keeps its row.
 */
#include <stdlib.h>
#include <string.h>

#include "local/admin/admin.h"
#include "local/storage/deadline.h"

struct row {
    struct segment_range files;
    uint64_t generation;
    uint64_t deadline_ms;
    uint64_t bytes; /* 0 until they are needed */
    size_t name_at;
    enum {
        NOT_ASKED,
        DUE,
        UNREADABLE /* and so never due */
    } when_past;
};

/* In order of their names. */
struct rows {
    uint64_t identity; /* these two are of the catalog */
    uint64_t commit;
    struct keylist names; /* each with its NUL */
    struct row *at;
    size_t room;
    size_t paired; /* a walk of the deadlines has come this far */
    evb_totals totals;
    uint64_t from_ms; /* the totals hold between these times */
    uint64_t until_ms;
};

struct kept_rows {
    struct gate gate;
    _Atomic(struct rows *) rows;
};

static void rows_free(struct rows *rows)
{
    if (rows) {
        free(rows->names.bytes);
        free(rows->at);
    }
    free(rows);
}

int totals_open(void **state)
{
    *state = calloc(1, sizeof(struct kept_rows));
    return *state ? 0 : fail_memory();
}

void totals_close(evb_store *store)
{
    rows_free(((struct kept_rows *)store->state)->rows);
    free(store->state);
}

static const char *name_in(const struct rows *rows, size_t index)
{
    return keylist_next(&rows->names, &(size_t){rows->at[index].name_at}).data;
}

/* For names that come in order. */
static struct row *find_next(struct rows *rows, size_t *next, const char *name)
{
    int order = -1;
    while (*next < rows->names.count && (order = strcmp(name_in(rows, *next), name)) < 0)
        ++*next;
    return order == 0 ? &rows->at[*next] : NULL;
}

static int add_row(void *context, const struct entry *entry)
{
    struct rows *rows = context;
    if (rows->names.count == rows->room) {
        struct row *more = realloc(rows->at, (2 * rows->room + 64) * sizeof *more);
        if (!more)
            return fail_memory();
        rows->at = more;
        rows->room = 2 * rows->room + 64;
    }
    rows->at[rows->names.count] =
        (struct row){entry->files, entry->generation, .name_at = rows->names.size};
    return keylist_append(&rows->names, (evb_key){entry->name, strlen(entry->name) + 1});
}

static int add_deadline(void *context, const char *name, const struct deadline *deadline)
{
    struct rows *rows = context;
    struct row *row = find_next(rows, &rows->paired, name);
    if (row)
        row->deadline_ms = deadline_for(deadline, row->files.id, row->generation);
    return 0;
}

static void keep_findings(struct rows *rows, struct rows *old)
{
    for (size_t i = 0, next = 0; i < rows->names.count; i++) {
        struct row *row = &rows->at[i];
        const struct row *before = find_next(old, &next, name_in(rows, i));
        if (before && memcmp(before, row, offsetof(struct row, bytes)) == 0) {
            row->bytes = before->bytes;
            row->when_past = before->when_past;
        }
    }
}

/* `*rows` may be NULL, and stays as it is after a failure. */
static int bring_up_to_date(const char *directory, struct rows **rows)
{
    struct rows *fresh = NULL;
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    do {
        rows_free(fresh);
        fresh = NULL;
        code = catalog_peek(&catalog, directory, tries);
        if (code ||
            (*rows && (*rows)->identity == catalog.identity && (*rows)->commit == catalog.commit))
            continue;
        if ((fresh = malloc(sizeof *fresh)))
            *fresh = (struct rows){.identity = catalog.identity, .commit = catalog.commit};
        code = fresh ? entry_each(&catalog, add_row, fresh) : fail_memory();
        if (!code)
            code = deadline_each(&catalog, add_deadline, fresh);
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    if (!code && fresh && *rows)
        keep_findings(fresh, *rows);
    if (!code && fresh) {
        rows_free(*rows);
        *rows = fresh;
    } else {
        rows_free(fresh);
    }
    return code;
}

/* `now_ms` is from before the rows were read, as a deadline that passes later may have moved. */
static bool is_due(const char *directory, struct rows *rows, size_t index, uint64_t now_ms)
{
    struct row *row = &rows->at[index];
    if (!row->deadline_ms || row->deadline_ms > now_ms)
        return false;
    if (row->when_past == NOT_ASKED) {
        int code = require_place(directory, name_in(rows, index), 0);
        if (!code || code == EVB_EXISTS)
            row->when_past = code ? UNREADABLE : DUE;
        else /* a failure that may pass, such as a lack of descriptors */
            rows->until_ms = 0;
    }
    return row->when_past == DUE;
}

/* A file that is missing takes no space. */
static uint64_t bytes_of(const char *directory, struct segment_range files)
{
    uint64_t bytes = 0;
    struct stat status;
    for (uint64_t ordinal = files.first; ordinal <= files.last; ordinal++)
        if (!sys_stat(segment_path(directory, files.id, ordinal, SEGMENT_SUFFIX).text, &status))
            bytes += (uint64_t)status.st_size;
    return bytes;
}

static int add_up(const char *directory, struct rows *rows, uint64_t now_ms, void *result)
{
    evb_totals *totals = &rows->totals;
    if (now_ms < rows->from_ms || now_ms >= rows->until_ms) {
        double sum_ms = 0;
        *totals = (evb_totals)EVB_TOTALS_INIT;
        rows->from_ms = 0;
        rows->until_ms = UINT64_MAX;
        for (size_t i = 0; i < rows->names.count; i++) {
            struct row *row = &rows->at[i];
            row->bytes = row->bytes ? row->bytes : bytes_of(directory, row->files);
            totals->bytes += row->bytes;
            if (row->deadline_ms > now_ms && row->deadline_ms < rows->until_ms)
                rows->until_ms = row->deadline_ms;
            if (row->deadline_ms <= now_ms && row->deadline_ms > rows->from_ms)
                rows->from_ms = row->deadline_ms;
            if (is_due(directory, rows, i, now_ms))
                continue;
            totals->filters++;
            totals->names_checksum += checksum(name_in(rows, i), strlen(name_in(rows, i)));
            totals->deadlines += row->deadline_ms != 0;
            sum_ms += (double)row->deadline_ms;
        }
        if (totals->deadlines)
            totals->mean_deadline_ms = (uint64_t)(sum_ms / (double)totals->deadlines);
    }
    *(evb_totals *)result = *totals;
    return 0;
}

static int copy_names(const char *directory, struct rows *rows, uint64_t now_ms, void *names)
{
    int code = 0;
    for (size_t i = 0; !code && i < rows->names.count; i++)
        if (!is_due(directory, rows, i, now_ms))
            code =
                keylist_append(names, keylist_next(&rows->names, &(size_t){rows->at[i].name_at}));
    return code;
}

/* The rows are taken out meanwhile, so a fork, or a thread that the gate lets by, starts anew. */
static int use_rows(evb_store *store,
                    int (*use)(const char *directory, struct rows *, uint64_t now_ms, void *result),
                    void *result)
{
    struct kept_rows *kept = store->state;
    bool entered = gate_enter(&kept->gate);
    struct rows *rows = atomic_exchange(&kept->rows, NULL);
    uint64_t now_ms = sys_now_ms();
    int code = bring_up_to_date(store->location, &rows);
    if (!code)
        code = use(store->location, rows, now_ms, result);
    rows_free(atomic_exchange(&kept->rows, rows));
    gate_leave(&kept->gate, entered);
    return code;
}

int local_totals(evb_store *store, evb_totals *totals)
{
    return use_rows(store, add_up, totals);
}

int local_list_names(evb_store *store, evb_name_fn *visit, void *context)
{
    struct keylist names = {0};
    int code = use_rows(store, copy_names, &names);
    for (size_t at = 0; !code && at < names.size;)
        code = visit(context, keylist_next(&names, &at).data);
    free(names.bytes);
    return code;
}
