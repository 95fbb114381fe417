#include "local/storage/change.h"

#include <string.h>

#include "base/error.h"
#include "local/storage/allow_list.h"
#include "local/storage/deadline.h"

/* Leaves `file` closed, and succeeds, if there is none: a damaged filter can still be dropped. */
static int open_segment(const struct catalog *catalog, uint64_t id, uint64_t ordinal,
                        struct file *file)
{
    struct path path = segment_path(catalog->directory, id, ordinal, SEGMENT_SUFFIX);
    int code = sys_open(file, path, O_RDWR | O_DSYNC); /* syncs the label and none of the bits */
    return code && errno == ENOENT ? 0 : code;
}

int raise_revision(struct catalog *catalog, struct segment_range files)
{
    struct file file;
    struct stat status;
    int code = catalog_will_change(catalog, files.id);
    if (code)
        return code;
    code = open_segment(catalog, files.id, files.last, &file);
    if (file.fd < 0)
        return code;
    void *map = NULL;
    code = sys_stat_file(&file, &status);
    if (!code && status.st_size >= PAGE_BYTES)
        code = sys_map(&file, PAGE_BYTES, true, &map);
    if (!code && map) {
        sys_advise(map, PAGE_BYTES, MADV_RANDOM);
        word_add(&((struct header *)map)->revision, 1);
        sys_unmap(map, PAGE_BYTES);
    }
    sys_close(&file.fd);
    return code;
}

bool label_matches(const struct label *label, const struct entry *entry)
{
    return label && !label->retired && label->generation == entry->generation &&
           label->lineage == entry->lineage && label->first == entry->files.first &&
           label->last == entry->files.last && strcmp(label->name, entry->name) == 0;
}

/*
 * Labels one file as `entry`'s or, without one, as retired by commit `generation`. A label is
 * never ahead of the catalog, so one that is shows that the catalog was rolled back.
 */
static int write_label(const struct file *file, uint64_t id, uint64_t ordinal,
                       const struct entry *entry, uint64_t generation)
{
    struct header header;
    int code = header_read(file, id, ordinal, &header);
    if (code && code != EVB_NEWER_FORMAT)
        return code == EVB_DAMAGED ? 0 : code;
    const struct label *present = header_label(&header);
    struct label label = {.generation = generation, .retired = !entry};
    if (entry ? label_matches(present, entry)
              : present && present->retired && present->generation >= generation)
        return 0;
    if (entry) {
        label.lineage = entry->lineage;
        label.first = entry->files.first;
        label.last = entry->files.last;
        memcpy(label.name, entry->name, strlen(entry->name));
    }
    size_t offset = header_seal_label(&header, &label);
    return sys_write_at(file, &label, offsetof(struct label, checksum) + sizeof label.checksum,
                        offset);
}

static int write_labels(const struct catalog *catalog, struct segment_range files,
                        const struct entry *entry, uint64_t generation)
{
    int code = 0;
    for (uint64_t ordinal = files.first; !code && ordinal <= files.last; ordinal++) {
        struct file file;
        code = open_segment(catalog, files.id, ordinal, &file);
        if (file.fd >= 0)
            code = write_label(&file, files.id, ordinal, entry, generation);
        sys_close(&file.fd);
    }
    return code;
}

int label_files(const struct catalog *catalog, const struct entry *entry)
{
    return write_labels(catalog, entry->files, entry, entry->generation);
}

static int throw_away(struct catalog *catalog, struct path path)
{
    struct file file;
    if (sys_open_quietly(&file, path, O_RDONLY) && errno == ENOENT)
        return 0;
    int code = sys_unlink(path.text) ? fail_errno("cannot delete %s", path.text) : 0;
    if (file.fd >= 0 && catalog->trash_count < MAX_TRASH)
        catalog->trash[catalog->trash_count++] = file.fd;
    else
        sys_close(&file.fd);
    return code;
}

int discard_dead_draft(struct catalog *catalog, uint64_t id, uint64_t ordinal, bool *deleted)
{
    enum byte_holder holder = HELD_ALONE;
    int code = sys_byte_holder(catalog->lock.file.fd, id, &holder);
    bool alive = holder == HELD_ALONE ||
                 (holder == HELD_WITH_ALL && byte_may_be_held_alone(&catalog->lock.file, id));
    if (!code && !alive)
        code = throw_away(catalog, segment_path(catalog->directory, id, ordinal, DRAFT_SUFFIX));
    *deleted = !code && !alive;
    return code;
}

int discard_files(struct catalog *catalog, struct segment_range files)
{
    uint64_t generation = history_commits(&catalog->store.history);
    int code = files.id ? write_labels(catalog, files, NULL, generation) : 0;
    for (uint64_t i = files.first; files.id && !code && i <= files.last; i++)
        code = throw_away(catalog, segment_path(catalog->directory, files.id, i, SEGMENT_SUFFIX));
    return code;
}

/* One that is left behind is repair's to delete. */
static void delete_allow_file(struct catalog *catalog, const struct entry *entry)
{
    if (entry->allow_file)
        (void)throw_away(catalog, allow_file_path(catalog->directory, entry));
}

static struct segment_range given_up(struct change change)
{
    if (change.replaced)
        return change.replaced->files;
    if (change.before && change.before->files.first < change.after->files.first)
        return (struct segment_range){change.before->files.id, change.before->files.first,
                                      change.after->files.first - 1};
    return (struct segment_range){0};
}

static int vacate_name(struct catalog *catalog, const char *name)
{
    int code = entry_delete(catalog, name);
    return code ? code : deadline_delete(catalog, name, &(bool){false});
}

static int write_records(struct catalog *catalog, struct change change)
{
    int code = change.before ? vacate_name(catalog, change.before->name) : 0;
    if (!code && change.replaced)
        code = vacate_name(catalog, change.replaced->name);
    if (!code && change.replaced)
        code = allow_records_delete(catalog, change.replaced->files.id);
    if (code || !change.after)
        return code;
    change.after->generation = history_commits(&catalog->store.history) + 1;
    code = entry_put(catalog, change.after);
    return code ? code : deadline_write(catalog, change.after);
}

int change_commit(struct catalog *catalog, struct change change)
{
    int code = write_records(catalog, change);
    /* The catalog remembers one run of garbage, so the last must be gone before the next. */
    struct segment_range garbage = given_up(change);
    if (!code && garbage.id) {
        code = discard_files(catalog, catalog->store.garbage);
        catalog->store.garbage = garbage;
    }
    if (!code && change.draft)
        code = catalog_reserve(catalog);
    if (!code && change.before)
        code = raise_revision(catalog, change.before->files);
    if (!code && change.replaced)
        code = raise_revision(catalog, change.replaced->files);
    /* No successor's label will outrank a dropped filter's, so it is retired beforehand. */
    if (!code && change.replaced && !change.after)
        code = write_labels(catalog, garbage, NULL, change.replaced->generation);
    if (!code && change.draft)
        code = draft_publish(change.draft);
    if (!code)
        code = catalog_commit(catalog);
    if (code)
        return code;
    /* The change is made, so a failure from here on is the next writer's to meet. */
    if (!change.after || label_files(catalog, change.after) == 0)
        (void)discard_files(catalog, catalog->store.garbage);
    if (change.before && change.before->allow_file != change.after->allow_file)
        delete_allow_file(catalog, change.before);
    if (change.replaced)
        delete_allow_file(catalog, change.replaced);
    return 0;
}
