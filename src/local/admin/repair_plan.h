/*
 * What repair is to do with each filter and file. The files with one id get an entry: the
 * catalog's if that is up to date, else what the files' newest label says. Where two have
 * one lineage or one name, the later generation wins. Only what is known to be dead is deleted.
 */
#ifndef EVB_REPAIR_PLAN_H
#define EVB_REPAIR_PLAN_H

#include "local/storage/dir_scan.h"

enum action {
    KEEP,
    REBUILD,
    DELETE,
    SET_ASIDE
};

struct planned_filter {
    struct entry entry; /* if nothing else is known, its id and maybe its name */
    enum action action;
    bool newer;                   /* a later release's, so no file of it is changed */
    const struct entry *recorded; /* NULL if the catalog has none */
};

/* What one file's header says, beside its filter's entry. */
struct file_status {
    uint64_t retired_by; /* a generation; 0 if it is not retired */
    bool unreadable;     /* the header, or both labels */
};

struct repair_plan {
    /* From the caller. */
    const struct catalog *catalog;
    bool catalog_lost;
    struct entry *entries; /* the catalog's, in order of id */
    size_t entry_count;
    struct dir_scan found;

    struct file_status *statuses; /* one for each file found */
    struct planned_filter *all;   /* in order of id */
    size_t count;
    uint64_t last_generation;
};

/* Reads the headers and changes nothing. */
int repair_plan_make(struct repair_plan *plan);
/* Frees the caller's arrays too. */
void repair_plan_free(struct repair_plan *plan);

static inline bool filter_survives(const struct planned_filter *filter)
{
    return filter->action == KEEP || filter->action == REBUILD;
}

#endif
