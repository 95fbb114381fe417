/*
 * A handle at rest has no maps, and keeps just enough to make its view again. If the revision in
 * the files has not moved, that view is as current as if it had been kept, and the catalog is not
 * read.
 */
#ifndef EVB_REST_H
#define EVB_REST_H

#include "local/handle/view.h"

struct rest {
    uint64_t revision;
    uint64_t deadline_ms;
    bool writing;
    char entry[offsetof(struct entry, mark)];
    const char *name;
    uint64_t identities[]; /* of its files; the name follows them */
};

/* What every such handle has for a view. It is never current, and never freed. */
extern struct view no_view;

/* NULL if memory is short. */
struct rest *rest_from_view(const struct view *view);
struct entry entry_from_rest(const struct rest *rest);

/* NULL if only the catalog can tell what the filter is now. */
struct view *view_from_rest(const struct rest *rest, const char *directory, unsigned flags);

/* Whether the view is of other files than any change could have led to, as from a backup. */
bool files_replaced_since(const struct rest *rest, const struct view *view);

#endif
