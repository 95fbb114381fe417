/*
 * The input changes one record of the sample catalog, which is stored with a good checksum. Its
 * first bytes say which record, whether its key or its value, where, and how its size changes.
 */
#include "local/storage/catalog.h"
#include "target.h"

struct edit {
    uint8_t record;
    uint8_t in_key;
    uint8_t offset;
    int8_t growth;
};

struct part {
    uint8_t bytes[2048];
    size_t size;
};

struct choice {
    unsigned left;
    struct part key;
    struct part value;
};

static int take_record(void *context, evb_key key, evb_key value)
{
    struct choice *choice = context;
    memcpy(choice->key.bytes, key.data, choice->key.size = key.size);
    memcpy(choice->value.bytes, value.data, choice->value.size = value.size);
    return choice->left-- == 0;
}

static void apply(struct edit edit, struct part *part, const uint8_t *data, size_t size)
{
    size_t room = sizeof part->bytes - edit.offset;
    memcpy(part->bytes + edit.offset, data, size < room ? size : room);
    long grown = (long)part->size + (long)edit.growth * (edit.growth > 100 ? 10 : 1);
    part->size = grown < 0 ? 0 : (size_t)grown;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct edit edit;
    if (size < sizeof edit)
        return 0;
    memcpy(&edit, data, sizeof edit);
    evb_store *store = fresh_store(true);
    struct catalog catalog;
    struct choice choice = {.left = edit.record % 16};
    if (catalog_write(&catalog, STORE, 0))
        abort();
    for (const char *tag = "afs"; *tag; tag++)
        if (record_each(&catalog, (evb_key){tag, 1}, take_record, &choice))
            break;
    apply(edit, edit.in_key % 2 ? &choice.key : &choice.value, data + sizeof edit,
          size - sizeof edit);
    /* catalog_commit() would write the store's own record over the edit. */
    if (!record_put(&catalog, (evb_key){choice.key.bytes, choice.key.size},
                    (evb_key){choice.value.bytes, choice.value.size})) {
        mdb_txn_commit(catalog.txn);
        catalog.txn = NULL;
    }
    catalog_close(&catalog);
    catalog_force_check();
    exercise(store);
    return 0;
}
