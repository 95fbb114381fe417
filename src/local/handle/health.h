/*
 * Power loss, without a log. Bits only turn on, so any mix of old and new pages holds every synced
 * key. All that is needed is to know when unsynced ones may be gone: before its first add a writer
 * puts this boot in the catalog, and the last writer to close syncs and takes it out again.
 */
#ifndef EVB_HEALTH_H
#define EVB_HEALTH_H

#include "local/handle/view.h"

struct health {
    uint64_t boot;    /* 0 if hidden: then any writer may be from another boot */
    bool interrupted; /* written in another boot, and no writer has counted its keys since */
    bool sync_failed;
    bool unclean;
};

bool headers_say_sync_failed(const struct view *view);
bool headers_say_unclean(const struct view *view); /* that, or a mirror pass has not ended */
int view_health(const struct view *view, struct health *health);
/* For a writer, which could not record its boot, nor tell another writer's, if that is hidden. */
int writer_health(const struct view *view, struct health *health);
int require_clean(const struct view *view);

/* Not where a key counts more than once, or takes room without counting. */
bool count_follows_bits(const struct view *view);
/* Keeps a stored count that is as close to the bits' estimate as that can tell. */
uint64_t reconcile_count(uint64_t stored, uint64_t estimate);
/* The header may have reached the disk without the bits, or the bits without the header. */
void recount(const struct view *view);

/* Whether the catalog and the labels were ready for adds when the view was read. */
bool writer_recorded(const struct view *view);
/* Makes them so for the next views of these filters, in one commit. Show each writer first. */
int record_writers(const char *directory, struct view *const *views, size_t count);
/* Makes an unshared view `writing` if it may be; else prepares the catalog for the next view. */
int begin_writing(const char *directory, struct view *view);

/* Says that adds may be missing from this filter. */
int mark_unclean(const char *directory, const struct view *view, bool sync_failed);

/* Changes the parts of an entry that handles do not watch. 0, SWAPPED or an error. */
int begin_update(struct catalog *catalog, const char *directory, const struct view *view,
                 struct entry *entry);
/* Always follows it. Commits `entry`, unless that is NULL or `code` is a failure. */
int end_update(struct catalog *catalog, const struct entry *entry, int code);

#endif
