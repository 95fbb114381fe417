#include "backend/info.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "layout/slots.h"

void info_free(evb_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; i < info->file_count; i++)
        free((void *)info->files[i]);
    free((void *)info->files);
    free((void *)info->name);
    free((void *)info->mark);
    free(info);
}

int info_new(const struct params *params, const char *name, const char *mark, evb_info **info)
{
    evb_info *made = malloc(sizeof *made);
    if (!made)
        return fail_memory();
    *made = (evb_info){
        .name = name ? strdup(name) : NULL,
        .kind = (evb_kind)params->kind,
        .flags = params->flags &
                 (EVB_AUTO_CAPACITY | EVB_COMPACT | EVB_FAST | EVB_IGNORE_CASE | EVB_REFRESH),
        .capacity = params->capacity,
        .error_rate = params->error_rate,
        .ttl_ms = params->ttl_ms,
        .seed = params->seed,
        .grown = params->flags & PARAM_GROWN,
        .format_version = params_version(params),
        .mark = mark ? strdup(mark) : NULL,
    };
    if ((name && !made->name) || (mark && !made->mark)) {
        info_free(made);
        return fail_memory();
    }
    *info = made;
    return 0;
}

int info_add_file(evb_info *info, const char *path)
{
    char **files = realloc((void *)info->files, (info->file_count + 1) * sizeof *files);
    if (!files)
        return fail_memory();
    info->files = (const char *const *)files;
    files[info->file_count] = strdup(path);
    if (!files[info->file_count])
        return fail_memory();
    info->file_count++;
    return 0;
}

void info_add_size(evb_info *info, const struct shape *shape)
{
    const struct geometry *geometry = &shape->geometry;
    info->room += shape->room;
    uint64_t cells = info->m + cells_in_all(geometry);
    info->fill *= (double)info->m / (double)cells;
    info->m = cells;
    info->k = cells_per_key(geometry);
    info->lines = geometry->lines;
    info->bytes += file_bytes(geometry);
    struct params params = {.kind = info->kind, .flags = info->flags, .ttl_ms = info->ttl_ms};
    uint64_t steady = kind_of(&params)->steady_segments * file_bytes(geometry);
    info->peak_bytes = info->bytes > steady ? info->bytes : steady;
    const struct layout *layout = layout_of(geometry);
    if (layout->tags == COUNTS && !info->count_limit) /* no later segment has a lower one */
        info->count_limit = (unsigned)highest_tag(layout);
}

/*
 * A key that was a false positive when it came is not counted. So this follows the filling in small
 * steps, until as many keys would have been told "new".
 */
struct contents predict_contents(const struct table *table, const struct kind *kind, uint64_t count)
{
    double keys = (double)count;
    struct contents contents = table->layout->predict(table, keys);
    if (kind->counts_repeats || table->layout->sealed || contents.error_rate < 0.002)
        return contents;
    double left = keys;
    double step = keys / 32;
    double rate = 0;
    keys = 0;
    while (rate < 0.99999) {
        contents = table->layout->predict(table, keys + step);
        double counted = step * (1 - (rate + contents.error_rate) / 2);
        if (counted >= left)
            return table->layout->predict(table, keys + step * left / counted);
        left -= counted;
        keys += step;
        step = fmax(step, keys / 32);
        rate = contents.error_rate;
    }
    return contents;
}

void info_add_contents(evb_info *info, const struct geometry *geometry, struct contents contents)
{
    info->estimated_count += (uint64_t)llround(contents.keys);
    info->fill += contents.fill * (double)cells_in_all(geometry) / (double)info->m;
    info->current_error_rate += contents.error_rate * (1 - info->current_error_rate);
}
