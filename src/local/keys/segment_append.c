/* Giving a filter its next segment, and deleting those that have expired. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "backend/info.h"
#include "base/machine.h"
#include "local/keys/keys.h"
#include "local/keys/slot_calls.h"
#include "local/storage/change.h"

/*
 * A segment with a high error rate lets keys pass only where it has bits left, so it fills the next
 * ones unevenly. Once it is deleted, only their headers can tell verify so.
 */
static void note_steering(const struct view *view, unsigned index)
{
    const struct segment *ending = view->segments[index];
    double rate =
        predict_contents(&ending->table, view->kind, view_load_of(view, ending, 0)).error_rate;
    for (unsigned i = index + 1;
         rate > 0.02 && i < view->list.count && i <= index + view->kind->steps + 1; i++) {
        shared_word *uneven = &view->segments[i]->header->uneven;
        double load = (double)view_load_of(view, view->segments[i], 0);
        /* Near saturation, one page can let many times as many keys pass as another. */
        double off =
            rate > 0.9 ? load * 100 : fmax(load - (double)word_load(uneven), 0) * rate * (2 - rate);
        word_add(uneven, (uint64_t)off);
    }
}

/* Ends the `old` oldest segments, and appends the draft's, if there is one. */
static int commit_segments(const char *directory, const struct view *view, unsigned old,
                           struct draft *draft, const struct params *params)
{
    struct catalog catalog;
    struct entry before;
    int code = catalog_write(&catalog, directory, 0);
    if (!code)
        code = entry_follow(&catalog, &view->entry, &before);
    if (!code && memcmp(&before.files, &view->entry.files, sizeof before.files) == 0) {
        for (unsigned i = 0; i < old && !kind_is_dynamic(view->kind); i++)
            note_steering(view, i);
        struct entry after = before;
        after.params = *params;
        after.files.first += old;
        after.files.last += draft != NULL;
        code = change_commit(&catalog, (struct change){&before, NULL, &after, draft});
    }
    catalog_close(&catalog);
    return code;
}

/* On a full disk nothing else would ever free it. Only one, as the caller's clock may be wrong. */
static int delete_expired(const char *directory, const struct view *view,
                          const struct shape_list *list, uint64_t now_ms)
{
    if (list->count == 1 || !kind_has_ttl(list->kind) || list->kind->answers(list, 0, now_ms))
        return EVB_NO_SPACE;
    return commit_segments(directory, view, 1, NULL, &view->entry.params);
}

static struct shape_list list_for_policy(const struct view *view, uint64_t now_ms,
                                         struct step_history *history)
{
    struct shape_list list = view_with_loads(view, now_ms);
    if (view->kind->layout->tags == DEADLINES) {
        read_step_history(view, now_ms, history);
        list.history = history;
    }
    return list;
}

static int ask_guard(struct growth_guard guard, const struct shape_list *list, unsigned ending,
                     const struct shape *next)
{
    uint64_t before = 0;
    uint64_t after = file_bytes(&next->geometry);
    for (unsigned i = 0; i < list->count; i++) {
        before += file_bytes(&list->shapes[i].geometry);
        after += i < ending ? 0 : file_bytes(&list->shapes[i].geometry);
    }
    if (after <= before || !guard.allows || guard.allows(guard.context, before, after))
        return 0;
    return fail(EVB_NO_SPACE,
                "it may not grow from %" PRIu64 " to %" PRIu64
                " bytes, which is over the size limit that was set for it",
                before, after);
}

static int make_segment(const char *directory, const struct view *view, const struct params *params,
                        struct growth_guard guard, uint64_t now_ms, bool on_disk)
{
    const struct segment_range *files = &view->entry.files;
    struct step_history history;
    struct shape_list list = list_for_policy(view, now_ms, &history);
    list.params = *params;
    list.kind = kind_of(params);
    list.most_bytes = on_disk ? bytes_under_cliff(&list, machine_cliff_bytes()) : 0;
    struct shape shape;
    unsigned old = 0;
    int code = plan_next_segment(&list, now_ms, &shape, &old);
    if (code)
        return code;
    if (!(code = ask_guard(guard, &list, old, &shape))) {
        struct draft draft;
        code = draft_open(&draft, directory, files->id);
        if (!code)
            code = draft_empty_segment(&draft, files->last + 1, params, &shape);
        if (!code)
            code = commit_segments(directory, view, old, &draft, params);
        draft_close(&draft);
    }
    return code == EVB_NO_SPACE ? delete_expired(directory, view, &list, now_ms) : code;
}

/* Writers queue on the full segment, so one allocates the next and the catalog stays free. */
int append_segment(const char *directory, const struct view *view, const struct params *params,
                   struct growth_guard guard, uint64_t now_ms)
{
    const struct segment_range *files = &view->entry.files;
    struct lock turn;
    int code =
        lock_take(&turn, segment_path(directory, files->id, files->last, SEGMENT_SUFFIX), true);
    if (!view_current(view))
        code = 0;
    else if (!code)
        code = make_segment(directory, view, params, guard, now_ms, !sys_in_memory(&turn.file));
    if (!code && view_current(view))
        code = fail_files_replaced();
    lock_close(&turn);
    return code && code != EVB_DROPPED
               ? fail(code, "cannot make room for new keys: %s", last_error())
               : code;
}

bool needs_tidying(const struct view *view, uint64_t now_ms)
{
    struct step_history history;
    struct shape_list list = list_for_policy(view, now_ms, &history);
    return list.kind->to_delete(&list, now_ms) || list.kind->should_shrink(&list);
}

int tidy_segments(const struct filter *filter, const struct view *view, uint64_t now_ms)
{
    struct step_history history;
    struct shape_list list = list_for_policy(view, now_ms, &history);
    unsigned old = list.kind->to_delete(&list, now_ms);
    if (old)
        return commit_segments(filter->directory, view, old, NULL, &list.params);
    return list.kind->should_shrink(&list)
               ? append_segment(filter->directory, view, &list.params, filter->guard, now_ms)
               : 0;
}
