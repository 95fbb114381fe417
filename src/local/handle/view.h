/* A filter as it was at one commit: its entry, its mapped segments and its allow-list. */
#ifndef EVB_VIEW_H
#define EVB_VIEW_H

#include "local/storage/allow_list.h"
#include "local/storage/entry.h"
#include "local/storage/segment.h"

/* Beside the flags of segment_open(): for a view that answers for no key. */
#define OPEN_WITHOUT_ALLOWED 0x20000U

/* Never changed once another thread can see it. */
struct view {
    struct table table;      /* the newest segment's, which saves a single check a load */
    check_key_fn *check_key; /* NULL unless that segment's answer is the filter's */
    const shared_word *revision_at;
    uint64_t revision;
    struct segment *newest;
    bool simple;   /* it has one segment, and no TTL */
    bool plain;    /* and no allow-list, and is not dynamic */
    bool writing;  /* the catalog knows that this process may add */
    bool labelled; /* every file's label is up to date */
    bool may_fill; /* before it gets another segment */
    const struct kind *kind;
    uint64_t generation; /* the entry's, which is many cache lines away */
    uint64_t deadline_ms;
    struct allow_list allowed;
    struct segment *segments[MAX_SEGMENTS];
    struct shape_list list; /* of no segments once the filter is dropped */
    struct entry entry;
    atomic_uint holders;
};

/*
 * Its revision counts only if the catalog is locked, or is confirmed afterwards.
 * Shares the maps of `previous`, which may be NULL.
 */
int view_load(const struct catalog *catalog, const struct entry *entry, unsigned flags,
              const struct view *previous, struct view **view);
/* A view without files, that is never current. */
int view_new(const struct entry *entry, struct view **view);
void view_release(struct view *view);

static inline bool view_current(const struct view *view)
{
    return revision_load(view->revision_at) == view->revision;
}

/* For a view that looks current only because nobody can raise the revision of a deleted file. */
int fail_files_replaced(void);

static inline void view_hold(struct view *view)
{
    atomic_fetch_add(&view->holders, 1);
}

/*
 * Reads the clock, if this kind of filter cares, and then compares the revision. In this order the
 * time is one at which the view was current. An old view judged by a later time would lack the
 * segments that renewed a key, and a new one judged by an earlier time looks like a clock set back.
 */
static inline bool view_current_at(const struct view *view, uint64_t *now_ms)
{
    *now_ms = kind_has_ttl(view->kind) && view_current(view) ? sys_now_ms() : 0;
    return view_current(view);
}

static inline bool view_lists(const struct view *view, struct hash hash, evb_key key)
{
    return view->entry.allowed && allow_list_has(&view->allowed, hash, key);
}

static inline bool segment_live(const struct view *view, unsigned index, uint64_t now_ms)
{
    return !kind_has_ttl(view->kind) || view->kind->answers(&view->list, index, now_ms);
}

/* After a look that found nothing. If true, a renewal may have moved a key from under it. */
static inline bool view_may_have_missed(const struct view *view, uint64_t then_ms)
{
    if (view->kind->layout->tags != DEADLINES)
        return false;
    uint64_t ttl_ms = view->entry.params.ttl_ms;
    uint64_t now_ms = 0;
    return !view_current_at(view, &now_ms) ||
           (now_ms != then_ms && step_at(ttl_ms, now_ms) != step_at(ttl_ms, then_ms));
}

/* The keys that take up room in a segment. The time counts only where each has a deadline. */
uint64_t view_load_of(const struct view *view, const struct segment *segment, uint64_t now_ms);
struct shape_list view_with_loads(const struct view *view, uint64_t now_ms);

#endif
