#include "output/json.h"

#include <inttypes.h>

/* Takes both references, and gives NULL if either is. */
static json_t *joined(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *files_json(const evb_info *info)
{
    json_t *files = json_array();
    for (size_t i = 0; i < info->file_count; i++) {
        if (json_array_append_new(files, json_string(info->files[i])) != 0) {
            json_decref(files);
            return NULL;
        }
    }
    return files;
}

static json_t *seconds_json(uint64_t ms)
{
    if (!ms)
        return json_null();
    return ms % 1000 ? json_real((double)ms / 1000) : json_integer((json_int_t)(ms / 1000));
}

/* clang-format off */
static json_t *plan_json(const evb_info *info)
{
    /* The seed is a string because many parsers round a number above 2^53. */
    return json_pack("{ss sI sb sf so sb sb sb sb so sI si si sI sI so}",
                     "kind", evb_kind_name(info->kind),
                     "capacity", (json_int_t)info->capacity,
                     "auto_capacity", info->flags & EVB_AUTO_CAPACITY,
                     "error_rate", info->error_rate,
                     "ttl", seconds_json(info->ttl_ms),
                     "refresh", info->flags & EVB_REFRESH,
                     "compact", info->flags & EVB_COMPACT,
                     "fast", info->flags & EVB_FAST,
                     "ignore_case", info->flags & EVB_IGNORE_CASE,
                     "seed", json_sprintf("%" PRIu64, info->seed),
                     "m", (json_int_t)info->m,
                     "k", info->k,
                     "lines", info->lines,
                     "bytes", (json_int_t)info->bytes,
                     "peak_bytes", (json_int_t)info->peak_bytes,
                     "count_limit",
                     info->count_limit ? json_integer(info->count_limit) : json_null());
}

static json_t *state_json(const evb_info *info)
{
    return json_pack("{so sI sI sI sb sI ss? so so sb sI sb sb sb sb ss? so so}",
                     "files", files_json(info),
                     "count", (json_int_t)info->count,
                     "added", (json_int_t)info->added,
                     "stuck_keys", (json_int_t)info->stuck_keys,
                     "grown", info->grown,
                     "old_part_count", (json_int_t)info->old_part_count,
                     "imported_from", info->imported_from,
                     "old_part_error_rate",
                     info->imported_from ? json_real(info->old_part_error_rate) : json_null(),
                     "old_part_checksum",
                     info->imported_from ? json_sprintf("%016" PRIx64, info->old_part_checksum)
                                         : json_null(),
                     "old_part_two_hashes", info->old_part_two_hashes,
                     "allowed", (json_int_t)info->allowed,
                     "over_capacity", info->over_capacity,
                     "past_cliff", info->past_cliff,
                     "unclean", info->unclean,
                     "sync_failed", info->sync_failed,
                     "mark", info->mark,
                     "last_sync", seconds_json(info->last_sync_ms),
                     "deadline", seconds_json(info->deadline_ms));
}

static json_t *measured_json(const evb_info *info)
{
    return json_pack("{sI sf sf}",
                     "estimated_count", (json_int_t)info->estimated_count,
                     "fill", info->fill,
                     "current_error_rate", info->current_error_rate);
}
/* clang-format on */

json_t *info_json(const evb_info *info, enum detail detail)
{
    if (detail == PLANNED)
        return plan_json(info);
    json_t *object = joined(json_pack("{ss}", "name", info->name), plan_json(info));
    object = joined(object, state_json(info));
    return detail == MEASURED ? joined(object, measured_json(info)) : object;
}

char *json_as_text(json_t *value)
{
    /* With 17 digits, 0.1 would come out as 0.10000000000000001. */
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(value);
    return text;
}

enum status print_json(json_t *value)
{
    char *text = json_as_text(value);
    if (!text)
        return fail("cannot make JSON: the store's path is not UTF-8, or memory ran out");
    (void)puts(text);
    free(text);
    return STATUS_OK;
}
