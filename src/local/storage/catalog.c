#include "local/storage/catalog.h"

#include <string.h>

#include "base/machine.h"
#include "format/versions.h"
#include "local/storage/deadline.h"

enum {
    SPARE_PAGES = 32,
    UNLOCKED_TRIES = 4,
    PART_CHECKS = 32,                /* a longer change checks the whole catalog once */
    BYTES_PER_PART_CHECK = 32 << 10, /* but a large catalog is worth more of them */
    CHANGES_BY_ID = 64,              /* more byte locks than this would be slow */
    MAP_ROOM = 4 << 20
};

/* From 0.9.90 on LMDB has other file formats, and takes ours for no database at all. */
#define LMDB_READS_CATALOGS(version)                                                               \
    ((version) >= MDB_VERINT(0, 9, 0) && (version) < MDB_VERINT(0, 9, 90))
#if !LMDB_READS_CATALOGS(MDB_VERSION_FULL)
#error "everbloom needs LMDB 0.9: other releases cannot read its catalogs"
#endif

static const evb_key STORE_KEY = {"s", 1};

/*
 * A full check takes time in line with the catalog's size. So a writer does without one if the file
 * is as this process last saw it, or as the last writer since the boot noted on the directory.
 * Bits can rot unseen, so it then checks the pages around each record before LMDB reads them.
 */
#define TRUST_NOTE "user.everbloom.checked"
#define TRUST_NOTHING 1
static _Atomic uint64_t trusted_state;

void catalog_force_check(void)
{
    atomic_store(&trusted_state, TRUST_NOTHING);
}

static int require_usable_lmdb(void)
{
    int major = 0;
    int minor = 0;
    int patch = 0;
    mdb_version(&major, &minor, &patch);
    if (LMDB_READS_CATALOGS(MDB_VERINT(major, minor, patch)))
        return 0;
    return fail(EVB_UNSUPPORTED, "everbloom needs LMDB 0.9, and is running with %d.%d.%d", major,
                minor, patch);
}

int catalog_lock(struct catalog *catalog, const char *directory, bool exclusive)
{
    *catalog = (struct catalog){.directory = directory, .path = path_in(directory, CATALOG_FILE)};
    catalog->lock.file.fd = -1;
    int code = exclusive ? require_usable_lmdb() : 0;
    if (code)
        return code;
    code = lock_take(&catalog->lock, path_in(directory, NULL), exclusive);
    if (code)
        return errno == ENOENT ? 0 : code;
    return exclusive ? sys_hold_byte(catalog->lock.file.fd, CHANGING_BYTE, true) : 0;
}

static int refuse_segment(void *catalog, const char *name)
{
    uint64_t id = 0;
    uint64_t ordinal = 0;
    if (!parse_segment_name(name, SEGMENT_SUFFIX, &id, &ordinal))
        return 0;
    return fail(EVB_DAMAGED, "%s is missing; " RUN_REPAIR, ((struct catalog *)catalog)->path.text);
}

static int open_image(struct catalog *catalog, struct file_state *state)
{
    struct file file;
    if (catalog->lock.file.fd < 0)
        return 0;
    int code = sys_open(&file, catalog->path, O_RDONLY);
    if (code && errno == ENOENT)
        return sys_list_directory(catalog->directory, refuse_segment, catalog);
    if (!code && !(code = sys_file_state(&file, state)) && state->size)
        code = catalog_map_open(catalog->directory, &file, state, &catalog->map);
    sys_close(&file.fd);
    if (code)
        return code;
    catalog->exists = true;
    catalog->image = (struct catalog_image){catalog->map ? catalog->map->bytes : NULL, state->size,
                                            catalog->path.text};
    catalog->identity = checksum(state, offsetof(struct file_state, size));
    catalog->commit = catalog_last_commit(&catalog->image);
    return 0;
}

/* Never 0, which is what a missing note reads as. */
static uint64_t trust_stamp(const struct catalog *catalog, const struct file_state *state,
                            uint64_t boot)
{
    return XXH3_64bits_withSeed(state, sizeof *state, boot ^ catalog_last_commit(&catalog->image)) |
           2;
}

static int check_unless_trusted(struct catalog *catalog, const struct file_state *state)
{
    uint64_t boot = 0;
    (void)machine_boot(&boot); /* without it, a note may be from before a power cut */
    uint64_t stamp = trust_stamp(catalog, state, boot);
    uint64_t trusted = atomic_load(&trusted_state);
    if (trusted == stamp || (boot && trusted != TRUST_NOTHING &&
                             sys_get_note(&catalog->lock.file, TRUST_NOTE) == stamp)) {
        catalog->checks.left = PART_CHECKS + state->size / BYTES_PER_PART_CHECK;
        return 0;
    }
    int code = catalog_walk(&catalog->image, NULL);
    if (!code)
        atomic_store(&trusted_state, stamp);
    return code;
}

static struct file data_file(const struct catalog *catalog)
{
    struct file file = {-1, catalog->path};
    mdb_env_get_fd(catalog->env, &file.fd);
    return file;
}

static int start(struct catalog *catalog, const char *path, uint64_t map_bytes)
{
    int result = mdb_env_create(&catalog->env);
    if (!result)
        result = mdb_env_set_mapsize(catalog->env, (map_bytes / MAP_ROOM + 2) * MAP_ROOM);
    if (!result)
        result = mdb_env_open(catalog->env, path, MDB_NOLOCK | MDB_NOSUBDIR | MDB_NOTLS, 0666);
    if (!result) {
        sys_close_on_exec(data_file(catalog).fd);
        result = mdb_txn_begin(catalog->env, NULL, 0, &catalog->txn);
    }
    if (!result)
        result = mdb_dbi_open(catalog->txn, NULL, 0, &catalog->dbi);
    return lmdb_status(catalog, result, "open");
}

static size_t stored_size(uint64_t epochs)
{
    return offsetof(struct store_record, history.epochs) + epochs * sizeof(struct epoch);
}

static int read_store_record(struct catalog *catalog, uint64_t file_size)
{
    struct store_record *store = &catalog->store;
    evb_key value;
    bool found = false;
    int code = record_get(catalog, STORE_KEY, &value, &found);
    if (code || !found)
        return code ? code : fail_record(catalog);
    memcpy(store, value.data, value.size < sizeof *store ? value.size : sizeof *store);
    if (store->version > CATALOG_VERSION)
        return fail_version(catalog->path.text, (unsigned)store->version, true);
    if (!store->version || store->history.length > MAX_EPOCHS ||
        value.size != stored_size(store->history.length) ||
        store->garbage.last - store->garbage.first >= MAX_SEGMENTS || store->garbage.last > MAX_ID)
        return fail_record(catalog);
    if (file_size < store->file_bytes)
        return fail(EVB_DAMAGED, "%s is cut short; " RUN_REPAIR, catalog->path.text);
    return 0;
}

int catalog_begin(struct catalog *catalog, uint64_t growth)
{
    struct file_state state = {0};
    int code = open_image(catalog, &state);
    if (code || !catalog->exists || (code = check_unless_trusted(catalog, &state)))
        return code;
    /* A commit copies the pages that it changes, and a page may be a quarter full. */
    code = start(catalog, catalog->path.text, 2 * state.size + 4 * growth);
    return code ? code : read_store_record(catalog, state.size);
}

static void end_transaction(struct catalog *catalog)
{
    if (catalog->txn)
        mdb_txn_abort(catalog->txn);
    if (catalog->env)
        mdb_env_close(catalog->env);
    catalog->txn = NULL;
    catalog->env = NULL;
}

int catalog_begin_afresh(struct catalog *catalog, uint64_t growth)
{
    end_transaction(catalog);
    struct path draft = path_in(catalog->directory, CATALOG_DRAFT);
    (void)sys_unlink(draft.text);
    catalog->is_draft = catalog->exists = true;
    catalog->checks.left = 0;
    catalog->identity = UINT64_MAX; /* not known yet, and 0 would pass for a mirror's */
    catalog->store = (struct store_record){.version = 1};
    return start(catalog, draft.text, 4 * growth);
}

static int begin_reading(struct catalog *catalog)
{
    struct file_state state = {0};
    int code = open_image(catalog, &state);
    return code || !catalog->exists ? code : read_store_record(catalog, state.size);
}

int catalog_read(struct catalog *catalog, const char *directory)
{
    int code = catalog_lock(catalog, directory, false);
    return code ? code : begin_reading(catalog);
}

int catalog_peek(struct catalog *catalog, const char *directory, unsigned tries)
{
    if (tries >= UNLOCKED_TRIES)
        return catalog_read(catalog, directory);
    *catalog = (struct catalog){
        .directory = directory, .path = path_in(directory, CATALOG_FILE), .unlocked = true};
    int code = lock_open(&catalog->lock, path_in(directory, NULL));
    if (code)
        return errno == ENOENT ? 0 : code;
    return begin_reading(catalog);
}

/*
 * A writer raises the revision before it commits, so a revision that was read in between would hide
 * the commit. Release 1.0 does not say which filter it changes, so then only the lock can tell.
 */
static bool may_be_changing(const struct catalog *catalog, uint64_t id)
{
    const struct file *directory = &catalog->lock.file;
    bool held = true;
    if (sys_byte_held(directory->fd, CHANGING_BYTE + id, &held) || held)
        return true;
    if (catalog->store.version > 1 || (!sys_byte_held(directory->fd, CHANGING_BYTE, &held) && held))
        return false;
    if (sys_try_lock(directory, false, &held) || !held)
        return true;
    sys_end_flock(directory->fd);
    return false;
}

/* No commit overwrites a page of the one before it, and repair puts a new file in the old's place.
 */
static bool unchanged(const struct catalog *catalog)
{
    struct file file;
    struct file_state state;
    atomic_thread_fence(memory_order_seq_cst);
    bool same = !sys_open_quietly(&file, catalog->path, O_RDONLY) &&
                !sys_file_state(&file, &state) &&
                checksum(&state, offsetof(struct file_state, size)) == catalog->identity &&
                catalog_last_commit(&catalog->image) == catalog->commit;
    sys_close(&file.fd);
    return same;
}

bool catalog_confirm(struct catalog *catalog, int code, uint64_t id, unsigned *tries)
{
    bool overtaken = catalog->unlocked && catalog->exists &&
                     ((!code && id && may_be_changing(catalog, id)) || !unchanged(catalog));
    /* Files may be missing because a change is under way, so only the lock can confirm damage. */
    bool suspect = catalog->unlocked && code == EVB_DAMAGED;
    bool good = !overtaken && !suspect;
    if (suspect && !overtaken && catalog->exists)
        *tries = UNLOCKED_TRIES;
    ++*tries;
    catalog_close(catalog);
    return good;
}

int catalog_will_change(struct catalog *catalog, uint64_t id)
{
    if (catalog->changes >= CHANGES_BY_ID)
        return catalog->changes > CHANGES_BY_ID ? 0 : catalog_will_change_all(catalog);
    if (id == catalog->changed_last)
        return 0;
    catalog->changes++;
    catalog->changed_last = id;
    return sys_hold_byte(catalog->lock.file.fd, CHANGING_BYTE + id, true);
}

int catalog_will_change_all(struct catalog *catalog)
{
    catalog->changes = CHANGES_BY_ID + 1;
    return sys_hold_bytes(catalog->lock.file.fd, CHANGING_BYTE, 0);
}

int catalog_require_idle(const struct catalog *catalog)
{
    bool busy = false;
    int fd = catalog->lock.file.fd;
    int code = fd < 0 ? 0 : sys_byte_held(fd, MIRROR_BYTE, &busy);
    return busy
               ? fail(EVB_BUSY, "a mirror is being written into %s; try again when it has finished",
                      catalog->directory)
               : code;
}

int catalog_write(struct catalog *catalog, const char *directory, uint64_t growth)
{
    int code = catalog_lock(catalog, directory, true);
    if (!code)
        code = catalog_require_idle(catalog);
    return code ? code : catalog_begin(catalog, growth);
}

int catalog_ensure(const char *directory)
{
    struct stat status;
    if (sys_stat(path_in(directory, CATALOG_FILE).text, &status) == 0)
        return 0;
    int code = sys_make_directories(directory);
    if (!code)
        code = sys_sync_parents(directory);
    if (code)
        return code;
    struct catalog catalog;
    code = catalog_write(&catalog, directory, 0);
    if (!code && !catalog.exists) {
        code = catalog_begin_afresh(&catalog, 0);
        if (!code)
            code = catalog_commit(&catalog);
    }
    catalog_close(&catalog);
    return code;
}

int catalog_reserve(struct catalog *catalog)
{
    MDB_envinfo info;
    MDB_stat sizes;
    mdb_env_info(catalog->env, &info);
    mdb_env_stat(catalog->env, &sizes);
    uint64_t used = (info.me_last_pgno + 1) * sizes.ms_psize;
    uint64_t spare = (uint64_t)SPARE_PAGES * sizes.ms_psize;
    if (catalog->store.file_bytes >= used + spare / 2)
        return 0;
    struct file file = data_file(catalog);
    int code = sys_allocate(&file, 0, used + spare);
    if (!code)
        catalog->store.file_bytes = used + spare;
    return code;
}

static void trust_own_commit(const struct catalog *catalog)
{
    struct file file = data_file(catalog);
    struct file_state state;
    if (sys_file_state(&file, &state))
        return;
    uint64_t boot = 0;
    (void)machine_boot(&boot);
    uint64_t stamp = trust_stamp(catalog, &state, boot);
    atomic_store(&trusted_state, stamp);
    sys_set_note(&catalog->lock.file, TRUST_NOTE, stamp);
}

int catalog_commit(struct catalog *catalog)
{
    struct store_record *store = &catalog->store;
    int code = catalog_reserve(catalog);
    if (code == EVB_NO_SPACE) /* the room that was reserved earlier will do */
        code = 0;
    if (!code && !catalog->for_mirror)
        code = history_advance(&store->history, catalog->identity);
    if (!code && store->history.length > MAX_EPOCHS / 2)
        code = deadlines_renew_epoch(catalog);
    if (!code)
        code = record_put(catalog, STORE_KEY, (evb_key){store, stored_size(store->history.length)});
    if (code)
        return code;
    int result = mdb_txn_commit(catalog->txn);
    /* LMDB calls a write that was cut short an I/O error. */
    code = lmdb_status(
        catalog, result == EIO && sys_disk_full(&catalog->lock.file) ? ENOSPC : result, "write");
    catalog->txn = NULL;
    if (!code && catalog->is_draft) {
        code = sys_rename(path_in(catalog->directory, CATALOG_DRAFT).text, catalog->path.text);
        return code ? code : sys_sync(&catalog->lock.file);
    }
    if (!code)
        trust_own_commit(catalog);
    return code;
}

void catalog_close(struct catalog *catalog)
{
    end_transaction(catalog);
    if (catalog->is_draft)
        (void)sys_unlink(path_in(catalog->directory, CATALOG_DRAFT).text);
    catalog_map_release(catalog->map);
    catalog->map = NULL;
    lock_close(&catalog->lock);
    while (catalog->trash_count)
        sys_close(&catalog->trash[--catalog->trash_count]);
}
