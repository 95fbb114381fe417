/* A handle on a local filter: the view that its calls work in, and how that is kept current. */
#ifndef EVB_FILTER_H
#define EVB_FILTER_H

#include "backend/backend.h"
#include "base/error.h"
#include "local/handle/presence.h"
#include "local/handle/view.h"

struct growth_guard {
    evb_growth_fn *allows; /* optional */
    void *context;
};

struct filter {
    struct evb_filter base;
    _Atomic(struct view *) view;
    unsigned flags;
    /* Of the view, for choices that need no pin. */
    atomic_bool was_simple;
    atomic_bool was_dynamic;
    atomic_bool may_have_added; /* one of its views was for writing */
    struct gate reloading;
    struct gate changing; /* for a next segment, or taking keys off the allow-list */
    struct rest *rest;    /* from the last time that it rested, if it has */
    struct presence presence;
    struct growth_guard guard;
    char directory[];
};

static inline struct filter *local(evb_filter *filter)
{
    return (struct filter *)filter;
}

/* Beside the flags of view_load(): the caller does not mind if the view is about to change. */
#define OPEN_ANY_REVISION 0x80000U

/* A view that belongs to no handle. Release it whatever the result. */
int view_open(const char *directory, const char *name, unsigned flags, struct view **view);

/* The same, of what has become of the filter that had this entry. */
int view_follow(const char *directory, const struct entry *known, unsigned flags,
                struct view **view);

int filter_open(evb_store *store, const char *name, unsigned flags, evb_filter **filter);
int filter_rest(evb_filter *handle);
void filter_guard_growth(evb_filter *handle, evb_growth_fn *allows, void *context);

int filter_reload_and_enter(struct filter *filter, bool writing, struct view **view,
                            uint64_t *now_ms);

/* Pins a view that is current at `now_ms`, for short work that takes no lock. End it with
 * filter_leave(). */
static inline int filter_enter(struct filter *filter, bool writing, struct view **view,
                               uint64_t *now_ms)
{
    if (this_thread) {
        struct view *found = pin(this_thread, &filter->view);
        if ((found->writing || !writing) && view_current_at(found, now_ms)) {
            *view = found;
            return 0;
        }
    }
    return filter_reload_and_enter(filter, writing, view, now_ms);
}

static inline void filter_leave(void)
{
    unpin(this_thread);
}

/* A current view for longer work. End it with view_release(). */
int filter_hold(struct filter *filter, bool writing, struct view **view);

/* The same, read afresh, as marks and `unclean` change without moving the revision. */
int filter_snapshot(struct filter *filter, unsigned more_flags, struct view **view);

/* Puts the name that the filter has now before the message of a failure; passes 0 through. */
int filter_failure(struct filter *filter, int code);

/* The same, at the end of a call whose probes may have met damage. */
static inline int filter_result(struct filter *filter, int code)
{
    int damage = this_thread && !code ? take_damage(this_thread) : 0;
    if (code && this_thread)
        this_thread->met_damage = false;
    return code || damage ? filter_failure(filter, code ? code : damage) : 0;
}

int view_describe(const struct view *view, const char *directory, unsigned flags, uint64_t now_ms,
                  evb_info **info);

int filter_count(evb_filter *handle, uint64_t *count, int64_t *room);
int filter_room(evb_filter *handle, int64_t *room);
int filter_read_entry(evb_filter *handle, uint64_t *generation, uint64_t *deadline_ms);
int filter_describe(evb_filter *handle, unsigned flags, evb_info **info);
int filter_warm(evb_filter *handle);

int filter_begin_adds(evb_filter *const *handles, size_t count);

#endif
