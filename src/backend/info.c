#include "backend/info.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "layout/model.h"

int info_new(const struct params *params, const char *name, const char *mark, evb_info **info)
{
    evb_info *made = malloc(sizeof *made);
    if (!made)
        return fail_memory();
    *made = (evb_info){
        .name = name ? strdup(name) : NULL,
        .kind = (evb_kind)params->kind,
        .flags = params->flags & (EVB_COMPACT | EVB_IGNORE_CASE | EVB_REFRESH),
        .capacity = params->capacity,
        .error_rate = params->error_rate,
        .ttl_ms = params->ttl_ms,
        .seed = params->seed,
        .mark = mark ? strdup(mark) : NULL,
    };
    if ((name && !made->name) || (mark && !made->mark)) {
        evb_info_free(made);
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

void info_add_size(evb_info *info, const struct geometry *geometry)
{
    uint64_t cells = info->m + cells_in_all(geometry);
    info->fill *= (double)info->m / (double)cells;
    info->m = cells;
    info->k = cells_per_key(geometry);
    info->lines = geometry->lines;
    info->bytes += file_bytes(geometry);
    info->peak_bytes = info->bytes;
    if (info->kind == EVB_EXPIRING && info->bytes < EXPIRING_FILES * file_bytes(geometry))
        info->peak_bytes = EXPIRING_FILES * file_bytes(geometry);
}

void info_add_contents(evb_info *info, const struct geometry *geometry, uint64_t keys,
                       const struct fill_stats *stats)
{
    double fill = stats ? fill_stats_fraction(stats, geometry) : model_fill(geometry, (double)keys);
    double rate = stats ? fill_stats_error_rate(stats) : model_error_rate(geometry, (double)keys);
    info->estimated_count += stats ? (uint64_t)llround(fill_stats_keys(stats, geometry)) : keys;
    info->fill += fill * (double)cells_in_all(geometry) / (double)info->m;
    info->current_error_rate += rate * (1 - info->current_error_rate);
}

void evb_info_free(evb_info *info)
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

int evb_plan(const evb_options *options, evb_info **info)
{
    if (!info)
        return fail(EVB_INVALID, "evb_plan needs somewhere to put the plan");
    *info = NULL;
    struct params params;
    int code = params_from_options(options, &params);
    if (!code)
        code = info_new(&params, NULL, NULL, info);
    if (code)
        return code;
    struct shape shape = plan_shape(&params, 0, NULL, 0);
    info_add_size(*info, &shape.geometry);
    (*info)->past_cliff = (*info)->bytes > machine_cliff_bytes();
    return 0;
}
