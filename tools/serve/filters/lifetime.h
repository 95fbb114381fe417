/* Ending filters and their names, and letting go of their handles. Results are EVB_ codes. */
#ifndef LIFETIME_H
#define LIFETIME_H

#include "filters/handles.h"

int drop_filter(const char *name);

/* That filter if its deadline has passed or, with NULL, all such, until `stopping` says so. */
int drop_due(const char *name, bool (*stopping)(void));

/* Its deadline goes with it. */
int rename_filter(const char *old_name, const char *new_name, unsigned flags);

#endif
