/* plan and info: one filter in full. */
#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

#include "commands/capacity.h"
#include "commands/commands.h"
#include "common/units.h"
#include "output/json.h"

enum {
    MANY_ADDED = 10000,
    LISTED_PER_ADDED = 50
};

__attribute__((format(printf, 2, 3))) static void row(const char *label, const char *format, ...)
{
    printf("%-20s", label);
    va_list arguments;
    va_start(arguments, format);
    (void)vprintf(format, arguments);
    va_end(arguments);
    (void)putchar('\n');
}

static void time_row(const char *label, uint64_t ms)
{
    char when[64] = "never";
    time_t seconds = (time_t)(ms / 1000);
    struct tm utc;
    if (ms && gmtime_r(&seconds, &utc))
        (void)strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S UTC", &utc);
    row(label, "%s", when);
}

static void print_dynamic_capacity(const evb_info *info)
{
    if (!info->capacity)
        row("capacity", "none: it starts small, and %s",
            info->ttl_ms ? "grows and shrinks with the flow of keys" : "grows as keys come");
    else
        row("capacity", "%s %s", counted(info->capacity, "key").text,
            info->ttl_ms ? "per TTL at least; it grows if more come"
                         : "at first; it grows if more come");
}

static void print_capacity(const evb_info *info)
{
    bool growing = info->kind == EVB_GROWING;
    bool expiring = info->kind == EVB_EXPIRING;
    row("capacity", "%s%s%s%s",
        info->flags & EVB_AUTO_CAPACITY ? "auto, from a first guess of " : "",
        counted(info->capacity, "key").text,
        info->imported_from        ? " in the imported filter"
        : growing                  ? " at first"
        : info->kind == EVB_STATIC ? " in the list"
                                   : "",
        expiring ? " per TTL" : "");
}

static void print_dynamic_layout(const evb_info *info)
{
    const char *when = "while it has both an old file and a new one";
    if (!info->ttl_ms)
        row("count limit", "%u (a key added more often than this may become impossible to remove)",
            info->count_limit);
    else if (info->capacity || info->file_count)
        row("peak size", "%s now and then, %s", readable_bytes(info->peak_bytes).text, when);
    else
        row("peak size", "twice its size now and then, %s", when);
    row("m", "%s", counted(info->m, "slot").text);
    row("k", "1 slot a key, in one of %s", counted(info->lines, "cache line").text);
}

static void print_plan(const evb_info *info)
{
    bool dynamic = info->kind == EVB_DYNAMIC;
    row("kind", "%s%s%s%s", evb_kind_name(info->kind), info->flags & EVB_COMPACT ? ", compact" : "",
        info->flags & EVB_FAST ? ", fast" : "",
        info->flags & EVB_IGNORE_CASE ? ", ignores case" : "");
    (dynamic ? print_dynamic_capacity : print_capacity)(info);
    row("error rate", "%g%s", info->error_rate, info->imported_from ? " for new keys" : "");
    if (info->ttl_ms)
        row("TTL", "%s%s", readable_duration(info->ttl_ms).text,
            info->flags & EVB_REFRESH ? ", renewed by every add" : "");
    row("size", "%s (%s)", readable_bytes(info->bytes).text, counted(info->bytes, "byte").text);
    if (dynamic) {
        print_dynamic_layout(info);
        return;
    }
    if (info->flags & EVB_AUTO_CAPACITY)
        row("size in steady use", "follows the flow of keys");
    else if (info->peak_bytes != info->bytes)
        row("size in steady use", "%s", readable_bytes(info->peak_bytes).text);
    if (info->kind == EVB_STATIC || info->imported_from)
        return; /* its list, or its old part, is laid out in another way */
    const char *cell = info->kind == EVB_COUNTING ? "counter" : "bit";
    row("m", "%s", counted(info->m, cell).text);
    row("k", "%s a key, in %s", counted(info->k, cell).text,
        counted(info->lines, "cache line").text);
}

/* A later key takes several times the memory of a listed one, and each new segment slows checks. */
static void print_added(const evb_info *info)
{
    bool many = info->added >= MANY_ADDED && info->added >= info->capacity / LISTED_PER_ADDED;
    row("added since build", "%s%s", counted(info->added, "key").text,
        many ? " (build it again with them, to make it smaller and faster)" : "");
}

static void print_old_part(const evb_info *info)
{
    if (info->imported_from)
        row("imported from", "%s", info->imported_from);
    row("old part", "%s from before it %s%s", counted(info->old_part_count, "key").text,
        info->imported_from ? "was imported" : "grew",
        !old_part_overfull(info) ? ""
        : info->imported_from    ? " (already overfull then)"
                                 : " (overfull: rebuild the filter from its keys)");
    if (info->imported_from)
        row("old part's rate", "%.2g (measured%s)", info->old_part_error_rate,
            info->old_part_two_hashes ? "; doubled, as both of the old library's hashes are tried"
                                      : "");
    row("error rate bound", "%.2g (%s: the old part's rate plus the one asked for)",
        error_rate_bound(info), info->imported_from ? "imported" : "grown");
}

static void print_state(const evb_info *info)
{
    row("seed", "%" PRIu64, info->seed);
    row("count", "%s%s", grouped(info->count).text,
        !info->over_capacity      ? ""
        : misses_error_rate(info) ? " (over capacity)"
                                  : " (over capacity, but it still keeps its error rate)");
    if (info->kind == EVB_STATIC)
        print_added(info);
    if (info->count_limit)
        row("stuck keys", "%s%s", grouped(info->stuck_keys).text,
            info->stuck_keys ? " (added more often than the count limit, so they cannot be removed)"
                             : "");
    row("estimated count", "%s", grouped(info->estimated_count).text);
    row("fill", "%.1f%%", 100 * info->fill);
    row("current error rate", "%.2g", info->current_error_rate);
    if (info->grown || info->imported_from)
        print_old_part(info);
    row("allow-list", "%s", counted(info->allowed, "key").text);
    row("state", "%s%s", info->unclean ? "unclean" : "clean",
        info->sync_failed ? " (a sync failed, so keys added after the last good one may be missing)"
        : info->unclean   ? " (keys added after the last sync may be missing)"
                          : "");
    time_row("last sync", info->last_sync_ms);
    if (info->deadline_ms)
        time_row("deadline", info->deadline_ms);
    if (info->mark)
        row("mark", "%s", info->mark);
    for (size_t i = 0; i < info->file_count; i++)
        row(i ? "" : "files", "%s", info->files[i]);
}

enum status run_plan(const struct request *request)
{
    if (request->sizing.kind == EVB_STATIC && !request->sizing.capacity)
        return fail("a static filter's size needs --capacity, the number of keys in its list");
    evb_info *info;
    if (status_of(evb_plan(&request->sizing, &info)))
        return STATUS_ERROR;
    enum status status = STATUS_OK;
    if (given(request, OPT_JSON))
        status = print_json(info_json(info, PLANNED));
    else
        print_plan(info);
    evb_info_free(info);
    return status;
}

enum status run_info(const struct request *request)
{
    struct filter filter;
    if (open_filter(request, request->operands[0], 0, &filter))
        return STATUS_ERROR;
    note_cliff(filter.info);
    evb_info *info = NULL;
    enum status status = status_of(evb_describe(filter.handle, EVB_READ_BITS, &info));
    if (!status && given(request, OPT_JSON)) {
        status = print_json(info_json(info, MEASURED));
    } else if (!status) {
        row("name", "%s", info->name);
        print_plan(info);
        print_state(info);
    }
    evb_info_free(info);
    return close_filter(&filter, status);
}
