#include "local/storage/records.h"

#include <string.h>

#include "base/error.h"
#include "local/storage/catalog.h"

enum {
    CHECKSUM_BYTES = sizeof(uint64_t)
};

int lmdb_status(const struct catalog *catalog, int result, const char *action)
{
    if (result > 0) {
        errno = result;
        return fail_errno("cannot %s %s", action, catalog->path.text);
    }
    int code = result == MDB_MAP_FULL || result == MDB_TXN_FULL ? EVB_NO_MEMORY : EVB_DAMAGED;
    /* The file has passed our check, so it is LMDB that does not fit, and repair must stop. */
    if (result == MDB_INVALID || result == MDB_VERSION_MISMATCH)
        code = EVB_UNSUPPORTED;
    return result ? fail(code, "cannot %s %s: %s", action, catalog->path.text, mdb_strerror(result))
                  : 0;
}

static int pass_over(void *context, evb_key key, evb_key value)
{
    (void)context, (void)key, (void)value;
    return 0;
}

/* Only a delete makes LMDB leave the way to the record, to rebalance. */
static int check_around(const struct catalog *catalog, evb_key key, bool exact, bool deletes)
{
    /* Only a tally of work done, which reads change too. */
    struct part_checks *checks = (struct part_checks *)&catalog->checks;
    uint64_t sum = exact && !deletes ? checksum(key.data, key.size) : 0;
    if (!checks->left || !catalog->txn ||
        (sum && (sum == checks->last[0] || sum == checks->last[1])))
        return 0;
    if (checks->left == 1) {
        int code = catalog_walk(&catalog->image, NULL);
        checks->left = code != 0;
        return code;
    }
    checks->left--;
    int code =
        catalog_walk(&catalog->image,
                     &(struct record_query){key, exact, deletes ? NULL : pass_over,
                                            .for_lmdb = true, .free_pages = !checks->free_pages});
    if (!code)
        *checks = (struct part_checks){checks->left, true, {sum, checks->last[0]}};
    return code;
}

static MDB_val to_lmdb(evb_key key)
{
    return (MDB_val){key.size, (void *)key.data};
}

static evb_key without_checksum(MDB_val value)
{
    return (evb_key){(char *)value.mv_data + CHECKSUM_BYTES, value.mv_size - CHECKSUM_BYTES};
}

static int keep_value(void *kept, evb_key key, evb_key value)
{
    (void)key;
    *(evb_key *)kept = value;
    return 0;
}

int record_get(const struct catalog *catalog, evb_key key, evb_key *value, bool *found)
{
    if (!catalog->txn) {
        *value = (evb_key){0};
        int code = catalog->exists
                       ? catalog_walk(&catalog->image, &(struct record_query){key, true, keep_value,
                                                                              .context = value})
                       : 0;
        *found = !code && value->data;
        return code;
    }
    *found = false;
    int code = check_around(catalog, key, true, false);
    if (code)
        return code;
    MDB_val name = to_lmdb(key);
    MDB_val data;
    int result = mdb_get(catalog->txn, catalog->dbi, &name, &data);
    *found = result == 0;
    if (*found)
        *value = without_checksum(data);
    return result == MDB_NOTFOUND ? 0 : lmdb_status(catalog, result, "read");
}

int record_put(struct catalog *catalog, evb_key key, evb_key value)
{
    if (!catalog->txn)
        return fail(EVB_DAMAGED, "%s has disappeared", catalog->path.text);
    int code = check_around(catalog, key, true, false);
    if (code)
        return code;
    MDB_val name = to_lmdb(key);
    MDB_val data = {CHECKSUM_BYTES + value.size, NULL};
    int result = mdb_put(catalog->txn, catalog->dbi, &name, &data, MDB_RESERVE);
    if (result)
        return lmdb_status(catalog, result, "write");
    uint64_t sum = record_checksum(key.data, key.size, value.data, value.size);
    memcpy(data.mv_data, &sum, sizeof sum);
    if (value.size)
        memcpy((char *)data.mv_data + sizeof sum, value.data, value.size);
    return 0;
}

int record_delete(struct catalog *catalog, evb_key key, bool *found)
{
    *found = false;
    int code = check_around(catalog, key, true, true);
    if (code)
        return code;
    MDB_val name = to_lmdb(key);
    int result = mdb_del(catalog->txn, catalog->dbi, &name, NULL);
    *found = result == 0;
    return result == MDB_NOTFOUND ? 0 : lmdb_status(catalog, result, "write");
}

/* Without `visit` it deletes them. */
static int walk(const struct catalog *catalog, evb_key prefix, record_fn *visit, void *context)
{
    int code = check_around(catalog, prefix, false, !visit);
    if (code)
        return code;
    MDB_cursor *cursor = NULL;
    int result = catalog->txn ? mdb_cursor_open(catalog->txn, catalog->dbi, &cursor) : MDB_NOTFOUND;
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
    return code || result == MDB_NOTFOUND ? code
                                          : lmdb_status(catalog, result, visit ? "read" : "write");
}

int record_each(const struct catalog *catalog, evb_key prefix, record_fn *visit, void *context)
{
    if (!catalog->txn && catalog->exists)
        return catalog_walk(&catalog->image,
                            &(struct record_query){prefix, false, visit, .context = context});
    return walk(catalog, prefix, visit, context);
}

int record_delete_all(struct catalog *catalog, evb_key prefix)
{
    return walk(catalog, prefix, NULL, NULL);
}
