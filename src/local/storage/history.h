/*
 * Where a store comes from, so that a mirror never overwrites what its source has not seen.
 * Every commit is counted. The first commit in a copied catalog starts a new epoch, so two stores
 * that have parted never pass for one another, however many commits each makes.
 */
#ifndef EVB_HISTORY_H
#define EVB_HISTORY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_EPOCHS = 64
};

struct epoch {
    uint64_t id;
    uint64_t commits;   /* since the store began, up to the end of this epoch */
    uint64_t copied_ms; /* orders copies between which there were adds but no commits */
};

struct history {
    uint64_t home; /* the identity of the catalog in which the last epoch goes on; 0 in a mirror */
    uint64_t length;
    struct epoch epochs[MAX_EPOCHS];
};

uint64_t history_commits(const struct history *history);

/* Counts a commit to the catalog that has this identity. */
int history_advance(struct history *history, uint64_t identity);
/* For a repaired catalog: starts an epoch, and counts on from the latest commit in any label. */
int history_start_epoch(struct history *history, uint64_t commits);

/*
 * Whether a mirror pass has written the catalog since its last epoch had this id and time. A pass
 * gives the source's last epoch a new time, and an epoch that begins here has none.
 */
bool history_copied_since(const struct history *history, uint64_t id, uint64_t copied_ms);

/*
 * If `source`, from the catalog that has this identity, has seen all that `copy` has, makes it
 * what the copy is to store. Else returns why not.
 */
const char *history_for_copy(struct history *source, uint64_t identity, const struct history *copy);

#endif
