/*
 * What repair is to do with each filter and file. Each run of files with one id makes a claim: the
 * catalog's entry if that is up to date, else what the files' newest label says. Where two claim
 * one lineage or one name, the later generation wins. Only what is known to be dead is deleted.
 */
#ifndef EVB_REPAIR_PLAN_H
#define EVB_REPAIR_PLAN_H

#include "local/storage/dir_scan.h"

enum verdict {
    KEEP,
    REBUILD,
    DELETE,
    SET_ASIDE
};

struct claim {
    struct entry entry; /* if nothing else is known, its id and maybe its name */
    enum verdict verdict;
    const struct entry *recorded; /* NULL if the catalog has none */
};

/* What one file's header says, beside its filter's entry. */
struct witness {
    uint64_t retired_by; /* a generation; 0 if it is not retired */
    bool unreadable;     /* the header, or both labels */
};

struct claims {
    /* From the caller. */
    const struct catalog *catalog;
    bool catalog_lost;
    struct entry *entries; /* the catalog's, in order of id */
    size_t entry_count;
    struct inventory found;

    struct witness *witnesses; /* one for each file found */
    struct claim *all;         /* in order of id */
    size_t count;
    uint64_t last_generation;
};

/* Reads the headers and changes nothing. */
int claims_judge(struct claims *claims);
/* Frees the caller's arrays too. */
void claims_free(struct claims *claims);

static inline bool claim_stands(const struct claim *claim)
{
    return claim->verdict == KEEP || claim->verdict == REBUILD;
}

#endif
