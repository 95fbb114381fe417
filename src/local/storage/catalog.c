#include "local/storage/catalog.h"

#include <string.h>

#include "format/versions.h"
#include "local/storage/catalog_check.h"

enum {
    SPARE_BYTES = 128 << 10,
    MAP_ROOM = 4 << 20,
    CHECKSUM_BYTES = sizeof(uint64_t)
};

/* From 0.9.90 on LMDB has other file formats, and takes ours for no database at all. */
#define LMDB_READS_CATALOGS(version)                                                               \
    ((version) >= MDB_VERINT(0, 9, 0) && (version) < MDB_VERINT(0, 9, 90))
#if !LMDB_READS_CATALOGS(MDB_VERSION_FULL)
#error "everbloom needs LMDB 0.9: other releases cannot read its catalogs"
#endif

static const evb_key STORE_KEY = {"s", 1};

/* The state of the catalog that was checked last. Checking one takes time in line with its size. */
static _Atomic uint64_t trusted_state;

void catalog_force_check(void)
{
    atomic_store(&trusted_state, 0);
}

static int lmdb(const struct catalog *catalog, int result, const char *action)
{
    if (result > 0) {
        errno = result;
        return fail_errno("cannot %s %s", action, catalog->path.text);
    }
    int code = result == MDB_MAP_FULL || result == MDB_TXN_FULL ? EVB_NO_MEMORY : EVB_DAMAGED;
    /* catalog_check() has passed the file, so it is LMDB that does not fit, and repair must stop.
     */
    if (result == MDB_INVALID || result == MDB_VERSION_MISMATCH)
        code = EVB_UNSUPPORTED;
    return result ? fail(code, "cannot %s %s: %s", action, catalog->path.text, mdb_strerror(result))
                  : 0;
}

int fail_record(const struct catalog *catalog)
{
    return fail(EVB_DAMAGED, "%s has a damaged record; run repair", catalog->path.text);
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
    int code = require_usable_lmdb();
    if (code)
        return code;
    code = lock_take(&catalog->lock, path_in(directory, NULL), exclusive);
    return code && errno == ENOENT ? 0 : code;
}

static int refuse_segment(void *catalog, const char *name)
{
    uint64_t id = 0;
    uint64_t ordinal = 0;
    if (!parse_segment_name(name, SEGMENT_SUFFIX, &id, &ordinal))
        return 0;
    return fail(EVB_DAMAGED, "%s is missing; run repair", ((struct catalog *)catalog)->path.text);
}

static int check_file(struct catalog *catalog, const struct file *file, uint64_t *size)
{
    struct file_state state;
    int code = sys_file_state(file, &state);
    if (code)
        return code;
    *size = state.size;
    catalog->identity = checksum(&state, offsetof(struct file_state, size));
    if (atomic_load(&trusted_state) == checksum(&state, sizeof state))
        return 0;
    void *image = NULL;
    code = state.size ? sys_map(file, state.size, false, &image) : 0;
    if (code)
        return code;
    code = catalog_check(image, state.size, file->path.text);
    if (image)
        sys_unmap(image, state.size);
    if (!code)
        atomic_store(&trusted_state, checksum(&state, sizeof state));
    return code;
}

static struct file data_file(const struct catalog *catalog)
{
    struct file file = {-1, catalog->path};
    mdb_env_get_fd(catalog->env, &file.fd);
    return file;
}

static int start(struct catalog *catalog, const char *path, bool write, uint64_t map_bytes)
{
    unsigned access = write ? 0 : MDB_RDONLY;
    int result = mdb_env_create(&catalog->env);
    if (!result)
        result = mdb_env_set_mapsize(catalog->env, (map_bytes / MAP_ROOM + 2) * MAP_ROOM);
    if (!result)
        result =
            mdb_env_open(catalog->env, path, access | MDB_NOLOCK | MDB_NOSUBDIR | MDB_NOTLS, 0666);
    if (!result) {
        sys_close_on_exec(data_file(catalog).fd);
        result = mdb_txn_begin(catalog->env, NULL, access, &catalog->txn);
    }
    if (!result)
        result = mdb_dbi_open(catalog->txn, NULL, 0, &catalog->dbi);
    return lmdb(catalog, result, "open");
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
        return fail(EVB_DAMAGED, "%s is cut short; run repair", catalog->path.text);
    return 0;
}

int catalog_begin(struct catalog *catalog, bool write, uint64_t growth)
{
    if (catalog->lock.file.fd < 0)
        return 0;
    struct file file;
    int code = sys_open(&file, catalog->path, O_RDONLY);
    if (code && errno == ENOENT)
        return sys_list_directory(catalog->directory, refuse_segment, catalog);
    uint64_t size = 0;
    if (!code)
        code = check_file(catalog, &file, &size);
    sys_close(&file.fd);
    /* A commit copies the pages that it changes, and a page may be a quarter full. */
    if (!code)
        code = start(catalog, catalog->path.text, write, write ? 2 * size + 4 * growth : size);
    return code ? code : read_store_record(catalog, size);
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
    catalog->is_draft = true;
    catalog->identity = UINT64_MAX; /* not known yet, and 0 would pass for a mirror's */
    catalog->store = (struct store_record){.version = 1};
    return start(catalog, draft.text, true, 4 * growth);
}

int catalog_read(struct catalog *catalog, const char *directory)
{
    int code = catalog_lock(catalog, directory, false);
    return code ? code : catalog_begin(catalog, false, 0);
}

int catalog_require_idle(const struct catalog *catalog)
{
    bool busy = false;
    int fd = catalog->lock.file.fd;
    int code = fd < 0 ? 0 : sys_byte_held(fd, MIRROR_BYTE, &busy);
    return busy ? fail(EVB_BUSY, "a mirror pass is writing %s", catalog->directory) : code;
}

int catalog_write(struct catalog *catalog, const char *directory, uint64_t growth)
{
    int code = catalog_lock(catalog, directory, true);
    if (!code)
        code = catalog_require_idle(catalog);
    return code ? code : catalog_begin(catalog, true, growth);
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
    if (!code && !catalog.txn) {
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
    if (catalog->store.file_bytes >= used + SPARE_BYTES / 2)
        return 0;
    struct file file = data_file(catalog);
    int code = sys_allocate(&file, 0, used + SPARE_BYTES);
    if (!code)
        catalog->store.file_bytes = used + SPARE_BYTES;
    return code;
}

static void trust_own_commit(const struct catalog *catalog)
{
    struct file file = data_file(catalog);
    struct file_state state;
    if (sys_file_state(&file, &state) == 0)
        atomic_store(&trusted_state, checksum(&state, sizeof state));
}

int catalog_commit(struct catalog *catalog)
{
    struct store_record *store = &catalog->store;
    int code = catalog_reserve(catalog);
    if (code == EVB_NO_SPACE) /* the room that was reserved earlier will do */
        code = 0;
    if (!code && !catalog->for_mirror)
        code = history_advance(&store->history, catalog->identity);
    if (!code)
        code = record_put(catalog, STORE_KEY, (evb_key){store, stored_size(store->history.length)});
    if (code)
        return code;
    code = lmdb(catalog, mdb_txn_commit(catalog->txn), "write");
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
    lock_close(&catalog->lock);
    while (catalog->trash_count)
        sys_close(&catalog->trash[--catalog->trash_count]);
}

static MDB_val to_lmdb(evb_key key)
{
    return (MDB_val){key.size, (void *)key.data};
}

static evb_key without_checksum(MDB_val value)
{
    return (evb_key){(char *)value.mv_data + CHECKSUM_BYTES, value.mv_size - CHECKSUM_BYTES};
}

int record_get(const struct catalog *catalog, evb_key key, evb_key *value, bool *found)
{
    MDB_val name = to_lmdb(key);
    MDB_val data;
    int result = catalog->txn ? mdb_get(catalog->txn, catalog->dbi, &name, &data) : MDB_NOTFOUND;
    *found = result == 0;
    if (*found)
        *value = without_checksum(data);
    return result == MDB_NOTFOUND ? 0 : lmdb(catalog, result, "read");
}

int record_put(struct catalog *catalog, evb_key key, evb_key value)
{
    if (!catalog->txn)
        return fail(EVB_DAMAGED, "%s has disappeared", catalog->path.text);
    MDB_val name = to_lmdb(key);
    MDB_val data = {CHECKSUM_BYTES + value.size, NULL};
    int result = mdb_put(catalog->txn, catalog->dbi, &name, &data, MDB_RESERVE);
    if (result)
        return lmdb(catalog, result, "write");
    uint64_t sum = record_checksum(key.data, key.size, value.data, value.size);
    memcpy(data.mv_data, &sum, sizeof sum);
    if (value.size)
        memcpy((char *)data.mv_data + sizeof sum, value.data, value.size);
    return 0;
}

int record_delete(struct catalog *catalog, evb_key key, bool *found)
{
    MDB_val name = to_lmdb(key);
    int result = mdb_del(catalog->txn, catalog->dbi, &name, NULL);
    *found = result == 0;
    return result == MDB_NOTFOUND ? 0 : lmdb(catalog, result, "write");
}

/* Without `visit` it deletes them. */
static int walk(const struct catalog *catalog, evb_key prefix, record_fn *visit, void *context)
{
    MDB_cursor *cursor = NULL;
    int result = catalog->txn ? mdb_cursor_open(catalog->txn, catalog->dbi, &cursor) : MDB_NOTFOUND;
    int code = 0;
    for (bool first = true; !result && !code; first = false) {
        MDB_val key = to_lmdb(prefix);
        MDB_val value;
        result = mdb_cursor_get(cursor, &key, &value, first || !visit ? MDB_SET_RANGE : MDB_NEXT);
        if (result || key.mv_size < prefix.size ||
            memcmp(key.mv_data, prefix.data, prefix.size) != 0)
            break;
        if (visit)
            code = visit(context, (evb_key){key.mv_data, key.mv_size}, without_checksum(value));
        else
            result = mdb_cursor_del(cursor, 0);
    }
    if (cursor)
        mdb_cursor_close(cursor);
    return code || result == MDB_NOTFOUND ? code : lmdb(catalog, result, visit ? "read" : "write");
}

int record_each(const struct catalog *catalog, evb_key prefix, record_fn *visit, void *context)
{
    return walk(catalog, prefix, visit, context);
}

int record_delete_all(struct catalog *catalog, evb_key prefix)
{
    return walk(catalog, prefix, NULL, NULL);
}
