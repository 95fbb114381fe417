#include "local/admin/mirror_source.h"

#include <stdlib.h>

#include "local/admin/admin.h"
#include "local/handle/health.h"
#include "local/storage/dir_scan.h"

enum {
    MAPPED_AT_ONCE = 256,
    MAX_ROUNDS = 4 /* the last maps all that are left, however many */
};

static uint64_t sum_of(const struct entry *entry)
{
    return checksum(entry, offsetof(struct entry, name) + sizeof entry->name);
}

/* The maps outlive any drop or swap. */
static int open_filter(struct mirror_source *source, const struct catalog *catalog, size_t index)
{
    const struct entry *entry = &source->entries[index];
    struct source_filter *filter = &source->filters[index];
    struct health health;
    bool written = false;
    int code = view_load(catalog, entry, EVB_OPEN_READ_ONLY, NULL, &filter->view);
    if (code == EVB_NEWER_FORMAT) {
        source->left_out =
            save_error(fail(code, "filter '%s' was not copied: %s", entry->name, last_error()));
        filter->state = LEFT_OUT;
        return 0;
    }
    if (code || (code = view_health(filter->view, &health)) ||
        (code = sys_byte_held(catalog->lock.file.fd, entry->files.id, &written)))
        return in_filter(code, entry->name);
    /* A live writer's next add is one that the copy lacks. A crowd's lock alone shows none. */
    filter->unclean = health.unclean || (written && entry->writer_boot != NO_WRITER);
    return 0;
}

void mirror_source_free(struct mirror_source *source)
{
    for (size_t i = 0; i < source->count; i++) {
        view_release(source->filters[i].view);
        free(source->filters[i].allowed.bytes);
    }
    free(source->filters);
    free(source->entries);
}

/* Keeps what earlier rounds did for the filters that are as they were. */
static int read_entries(struct mirror_source *source, const struct catalog *catalog,
                        size_t *waiting)
{
    struct entry *entries = NULL;
    size_t count = 0;
    int code = entry_all(catalog, &entries, &count);
    struct source_filter *filters = code ? NULL : calloc(count + 1, sizeof *filters);
    if (!filters) {
        free(entries);
        return code ? code : fail_memory();
    }
    sort_by_id(entries, count);
    for (size_t i = 0; i < count; i++) {
        const struct entry *earlier =
            find_by_id(source->entries, source->count, entries[i].files.id);
        struct source_filter *done = earlier ? &source->filters[earlier - source->entries] : NULL;
        filters[i].entry_sum = sum_of(&entries[i]);
        if (done && done->state != WAITING && done->entry_sum == filters[i].entry_sum) {
            filters[i] = *done;
            done->allowed.bytes = NULL;
        }
        *waiting += filters[i].state == WAITING;
        if (entry_known(&entries[i]) && entry_version(&entries[i]) > source->version)
            source->version = entry_version(&entries[i]);
    }
    mirror_source_free(source);
    source->entries = entries;
    source->filters = filters;
    source->count = count;
    return 0;
}

int mirror_source_read(struct mirror_source *source)
{
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    source->rounds++;
    do {
        size_t waiting = 0;
        if ((code = catalog_peek(&catalog, source->directory, tries)) ||
            (code = catalog_require_idle(&catalog)) ||
            (code = read_entries(source, &catalog, &waiting)))
            continue;
        source->last_round = waiting <= MAPPED_AT_ONCE || source->rounds == MAX_ROUNDS;
        for (size_t i = 0; !code && source->last_round && i < source->count; i++)
            code = source->filters[i].state == WAITING ? open_filter(source, &catalog, i) : 0;
        source->history = catalog.store.history;
        source->identity = catalog.identity;
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    return code;
}

static int open_if_unchanged(struct mirror_source *source, size_t index)
{
    struct source_filter *filter = &source->filters[index];
    struct catalog catalog;
    struct entry entry;
    unsigned tries = 0;
    int code = 0;
    do {
        view_release(filter->view);
        filter->view = NULL;
        if (!(code = catalog_peek(&catalog, source->directory, tries)))
            code = entry_get(&catalog, source->entries[index].name, &entry);
        if (!code && sum_of(&entry) == filter->entry_sum)
            code = open_filter(source, &catalog, index);
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    return code == EVB_NOT_FOUND ? 0 : code;
}

int mirror_source_copy(struct mirror_source *source, const char *target, uint64_t *bytes_written)
{
    int code = 0;
    for (size_t i = 0; !code && i < source->count; i++) {
        struct source_filter *filter = &source->filters[i];
        if (filter->state == WAITING && !source->last_round)
            code = open_if_unchanged(source, i);
        struct view *view = filter->view;
        if (code || !view)
            continue;
        if ((code = verify_checksums(view, source->directory)) ||
            (code = allow_list_keys(&view->allowed, source->directory, &view->entry,
                                    &filter->allowed)))
            return in_filter(code, view->entry.name);
        code = mirror_files(view, target, bytes_written);
        filter->state = COPIED;
        filter->view = NULL;
        view_release(view);
    }
    return code;
}
