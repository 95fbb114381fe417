/* This folder's entries in struct backend, and what its files share. */
#ifndef EVB_ADMIN_H
#define EVB_ADMIN_H

#include "local/handle/filter.h"
#include "local/storage/change.h"

int local_create(evb_store *store, const char *name, const struct params *params, unsigned flags,
                 evb_filter **filter);
int local_facts(evb_store *store, struct store_facts *facts);
int local_list(evb_store *store, evb_list_fn *visit, void *context);
int local_list_names(evb_store *store, evb_name_fn *visit, void *context);
int local_totals(evb_store *store, evb_totals *totals);
int totals_open(void **state); /* a local store's */
void totals_close(evb_store *store);
int local_drop(evb_store *store, const char *name);
int local_clear(evb_store *store, const char *name);
int local_grow(evb_store *store, const char *name);
int local_rename(evb_store *store, const char *old_name, const char *new_name, unsigned flags);
int local_set_deadline(evb_store *store, const char *name, uint64_t id, uint64_t at_ms,
                       unsigned conditions, bool *set);
int local_drop_due(evb_store *store, const char *name, evb_name_fn *visit, void *context);
int local_import(evb_store *store, const char *name, int fd, unsigned flags);
int local_import_from(evb_store *store, const char *name, int fd, const evb_import_options *options,
                      unsigned flags);
int local_export(evb_filter *handle, int fd);
int local_builder_open(evb_store *store, const char *name, const struct params *params,
                       uint64_t buffer_bytes, unsigned flags, evb_builder **builder);
int local_builder_add(evb_builder *handle, const evb_key *keys, size_t count);
int local_builder_finish(evb_builder *handle, unsigned threads, evb_progress_fn *progress,
                         void *context);
void local_builder_close(evb_builder *handle);
int local_merge(evb_filter *filter, evb_filter *const *sources, size_t count);
int local_mirror(evb_store *store, evb_store *target, uint64_t *bytes_written);
int local_verify(evb_store *store, const char *name, evb_report_fn *callback, void *context);
int local_repair(evb_store *store, evb_report_fn *callback, void *context);

/* For repair. It leaves a mirror alone. */
int delete_stale_deadlines(const char *directory, bool *found);

/* A killed build or import may have left a large file, whose space the next one needs. */
int delete_dead_drafts(const char *directory);

/* Spares making a whole filter that could only be refused. `flags` is 0 or EVB_REPLACE. */
int require_place(const char *directory, const char *name, unsigned flags);

int commit_new_filter(struct draft *draft, struct entry *entry, const struct keylist *allowed,
                      unsigned flags);

int verify_segment(const struct view *view, const struct segment *segment, const char *directory,
                   bool unclean);

/* Before a copy is made of it. Only checksums are sure enough to refuse one. */
int verify_checksums(const struct view *view, const char *directory);
/* Of a copy that should have this header. */
int verify_file_checksums(const char *directory, const struct fixed_header *fixed,
                          const char *suffix);

#endif
