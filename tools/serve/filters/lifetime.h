/* Ending filters and their names, and letting go of their handles. An int is an EVB_ code. */
#ifndef LIFETIME_H
#define LIFETIME_H

#include "filters/held.h"

int drop_filter(const char *name);

/*
 * That filter if its deadline has passed or, with NULL, all such, until `stopping` says so. With
 * NULL it does nothing while a transaction holds one of them.
 */
int drop_due(const char *name, bool (*stopping)(void));

/* How many that has dropped. */
uint64_t filters_expired(void);

/* Its deadline goes with it. */
int rename_filter(const char *old_name, const char *new_name, unsigned flags);

/* Moves release 1.1's deadlines into the catalog. Call it before any client can change one. */
enum status take_over_deadlines(void);

/* The threads that sync, add up the store, and end filters and transfers whose time has come. */
enum status upkeep_start(void);
void upkeep_stop(void);

/* Has a sync begin now, or after the one that is under way. */
void upkeep_sync_soon(void);

#endif
