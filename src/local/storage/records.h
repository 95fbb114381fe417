/* Reading and writing the records of an open catalog. Each is stored with a checksum. */
#ifndef EVB_RECORDS_H
#define EVB_RECORDS_H

#include "local/storage/catalog_check.h"

struct catalog;

/* Values come without their checksums, and last until the next change, or catalog_close(). */
int record_get(const struct catalog *catalog, evb_key key, evb_key *value, bool *found);
int record_put(struct catalog *catalog, evb_key key, evb_key value);
int record_delete(struct catalog *catalog, evb_key key, bool *found);
int record_delete_all(struct catalog *catalog, evb_key prefix);
/* In order of their keys. Stops at, and returns, the first result other than 0. */
int record_each(const struct catalog *catalog, evb_key prefix, record_fn *visit, void *context);

/* A macro, as those of base/error.h are, so that the analyser sees that it is never 0. */
#define fail_record(catalog)                                                                       \
    fail(EVB_DAMAGED, "%s has a damaged record; " RUN_REPAIR, (catalog)->path.text)

/* 0, or the error for what an LMDB call returned. `action` is a verb. */
int lmdb_status(const struct catalog *catalog, int result, const char *action);

#endif
