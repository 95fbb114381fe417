/*
 * How a writing handle shows other processes that it is alive.
 *
 * A process's first few on a store each have a descriptor of the directory, and lock their filter's
 * byte. The kernel searches such locks one by one, so the rest form a crowd: they share one
 * descriptor, with one lock over every id. The handles that a forked child inherits share the
 * descriptors, and count as the same writers. So the crowd's lock is only ever closed, and never
 * unlocked.
 */
#ifndef EVB_PRESENCE_H
#define EVB_PRESENCE_H

#include "base/sys.h"

struct presence {
    struct writers *writers; /* NULL for a handle that cannot write */
    int own_fd;              /* -1 in a crowd */
};

/* Shows nothing yet. `syncs` asks a crowd's last handle to sync the store as it closes. */
int presence_open(struct presence *presence, const char *directory, bool syncs);
int presence_show(const struct presence *presence, uint64_t id);
void presence_hide(const struct presence *presence, uint64_t id);

/* Whether it has joined a crowd that already had its lock at that earlier moment. */
uint64_t presence_moment(void);
bool presence_shown_since(const struct presence *presence, uint64_t moment);

/* Returns -1 or, if this handle is to sync the store, a descriptor as from open_for_sync(). */
int presence_close(struct presence *presence);

/* The directory, opened as early as can be: syncfs(2) reports only the failures since then. */
int open_for_sync(const char *directory, struct file *file);

#endif
