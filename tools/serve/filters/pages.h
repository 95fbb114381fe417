/*
 * The store's names in pages, for SCAN. They are ordered by a hash, and a cursor is a place in that
 * order. So it stays good whatever is made or dropped, and in a later server too.
 */
#ifndef PAGES_H
#define PAGES_H

#include <everbloom.h>

#include "resp/buffer.h"

/*
 * Adds `count` names to `names`, each with its NUL: fewer at the end, and more if their hashes are
 * equal. Moves the cursor on, to 0 at the end. Only the first page is sure to have no name that is
 * gone. Gives the library's code.
 */
int page_of_names(uint64_t *cursor, uint64_t count, struct buffer *names);

/* False if the names seem to be as they were listed. It is quick, but can miss a recent change. */
bool pages_are_outdated(void);

/* Frees the list of names if no scan has used it for a minute. */
void pages_end_idle(void);

#endif
