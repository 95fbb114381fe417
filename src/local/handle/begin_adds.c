/* The commit that a first add waits for, made once for many handles. */
#include <stdlib.h>
#include <string.h>

#include "local/handle/filter.h"
#include "local/handle/health.h"

/* Leaves `*view` NULL if it needs nothing. A dropped filter is for the add to meet. */
static int hold_unrecorded(struct filter *filter, struct view **view)
{
    int code = filter_hold(filter, false, view);
    if (code) {
        *view = NULL;
    } else if ((*view)->writing || writer_recorded(*view) ||
               (code = presence_show(&filter->presence, (*view)->entry.files.id))) {
        view_release(*view);
        *view = NULL;
    }
    return code == EVB_DROPPED ? 0 : filter_failure(filter, code);
}

int filter_begin_adds(evb_filter *const *handles, size_t count)
{
    struct view **views = calloc(count, sizeof(struct view *));
    int code = views ? 0 : fail_memory();
    for (size_t next = 0; !code && next < count;) {
        const char *directory = local(handles[next])->directory;
        size_t held = 0;
        for (; !code && next < count && strcmp(local(handles[next])->directory, directory) == 0;
             next++) {
            code = hold_unrecorded(local(handles[next]), &views[held]);
            held += views[held] != NULL;
        }
        if (!code && held)
            code = record_writers(directory, views, held);
        while (held)
            view_release(views[--held]);
    }
    free((void *)views);
    return code;
}
