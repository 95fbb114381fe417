/* Turning a fixed filter into a growing one: the commit of its second segment changes its kind. */
#include "local/admin/admin.h"
#include "local/keys/keys.h"

int local_grow(evb_store *store, const char *name)
{
    for (;;) {
        struct view *view = NULL;
        int code =
            view_open(store->location, name, EVB_OPEN_READ_ONLY | OPEN_WITHOUT_ALLOWED, &view);
        bool done = !code && view->entry.params.kind == EVB_GROWING;
        if (!code && !done && !view->kind->can_grow)
            code =
                fail(EVB_UNSUPPORTED, "its kind is %s, and only a fixed filter can be made to grow",
                     view->kind->name);
        if (!code && !done) {
            struct params grown = params_after_growing(&view->entry.params);
            code = append_segment(store->location, view, &grown, (struct growth_guard){0}, 0);
        }
        view_release(view);
        if (code || done)
            return in_filter(code, name);
    }
}
