/* list and metrics: every filter, from headers alone. */
#include <locale.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

#include "commands/capacity.h"
#include "commands/commands.h"
#include "common/units.h"
#include "output/json.h"

struct entry {
    char name[EVB_MAX_NAME + 1];
    bool readable;
    evb_info info; /* the strings are gone, and `imported_from` is empty or NULL */
};

struct listing {
    struct entry *entries;
    size_t count;
    size_t room;
    size_t unreadable;
    FILE *json; /* gets the items of an array too, if not NULL */
    bool json_failed;
};

/* As text, since a tree of every filter would take 5 KB for each. Takes the reference. */
static bool write_item(FILE *json, json_t *item, bool first)
{
    char *text = json_as_text(json_pack("[o]", item)); /* in an array, so that it is indented */
    bool written = text && fprintf(json, "%s%.*s", first ? "" : ",",
                                   (int)(strlen(text) - strlen("[\n]")), text + 1) > 0;
    free(text);
    return written;
}

static int collect(void *context, const char *name, const evb_info *info, const char *problem)
{
    struct listing *listing = context;
    if (listing->count == listing->room) {
        listing->room = 2 * listing->room + 64;
        struct entry *entries = reallocarray(listing->entries, listing->room, sizeof *entries);
        if (!entries)
            return -1;
        listing->entries = entries;
    }
    struct entry *entry = &listing->entries[listing->count++];
    *entry = (struct entry){.readable = info, .info = info ? *info : (evb_info){0}};
    entry->info.imported_from = info && info->imported_from ? "" : NULL;
    (void)snprintf(entry->name, sizeof entry->name, "%s", name);
    if (!info) {
        if (strncmp(problem, "filter '", strlen("filter '")) == 0)
            say("%s", problem);
        else
            say("filter '%s': %s", name, problem);
        listing->unreadable++;
    }
    if (listing->json) {
        json_t *item =
            info ? info_json(info, LISTED) : json_pack("{ss ss}", "name", name, "error", problem);
        listing->json_failed |= !write_item(listing->json, item, listing->count == 1);
    }
    return 0;
}

/* Fails only if the listing is not whole; unreadable filters are reported and counted in it. */
static enum status take_listing(const struct request *request, struct listing *listing)
{
    int code = evb_list(request->store, collect, listing);
    if (code < 0)
        return fail("out of memory");
    return listing->unreadable ? STATUS_OK : status_of(code);
}

/* In terminal columns. */
static int width_of(const char *name)
{
    wchar_t wide[EVB_MAX_NAME + 1];
    size_t length = mbstowcs(wide, name, EVB_MAX_NAME + 1);
    int width = length == (size_t)-1 ? -1 : wcswidth(wide, length);
    return width < 0 ? (int)strlen(name) : width;
}

static const char *health_of(const evb_info *info)
{
    if (info->unclean)
        return info->over_capacity ? "unclean, over capacity" : "unclean";
    if (info->over_capacity)
        return "over capacity";
    return misses_error_rate(info) ? "old part overfull" : "ok";
}

static struct words state_of(const evb_info *info)
{
    struct words state;
    if (info->imported_from)
        (void)snprintf(state.text, sizeof state.text, "%s, imported", health_of(info));
    else
        (void)snprintf(state.text, sizeof state.text, info->added ? "%s, %.26s added" : "%s",
                       health_of(info), grouped(info->added).text);
    return state;
}

/* An import takes the old part as it is, so no lower rate was promised. */
static double target_rate(const evb_info *info)
{
    return info->imported_from ? error_rate_bound(info) : info->error_rate;
}

/* The capacity of such a filter, if it has one, was only a first guess. */
static bool makes_room(const evb_info *info)
{
    return info->kind == EVB_GROWING || info->kind == EVB_DYNAMIC ||
           info->flags & EVB_AUTO_CAPACITY;
}

static void print_table(const struct listing *listing)
{
#define COLUMNS "%s%*s  %-8s  %14s  %14s  %10s  %8s  %s\n"
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* names are UTF-8, whatever the user's locale */
    int width = width_of("NAME");
    for (size_t i = 0; i < listing->count; i++)
        if (width_of(listing->entries[i].name) > width)
            width = width_of(listing->entries[i].name);
    printf(COLUMNS, "NAME", width - width_of("NAME"), "", "KIND", "COUNT", "CAPACITY", "ERROR-RATE",
           "SIZE", "STATE");
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        const evb_info *info = &entry->info;
        int padding = width - width_of(entry->name);
        char rate[32];
        (void)snprintf(rate, sizeof rate, "%.*g", info->imported_from ? 2 : 6, target_rate(info));
        if (entry->readable)
            printf(COLUMNS, entry->name, padding, "", evb_kind_name(info->kind),
                   grouped(info->count).text,
                   info->flags & EVB_AUTO_CAPACITY ? "auto"
                   : makes_room(info)              ? "-"
                                                   : grouped(info->capacity).text,
                   rate, readable_bytes(info->bytes).text, state_of(info).text);
        else
            printf(COLUMNS, entry->name, padding, "", "-", "-", "-", "-", "-", "unreadable");
    }
#undef COLUMNS
}

static enum status list_as_json(const struct request *request, struct listing *listing)
{
    char *items = NULL;
    size_t size = 0;
    if (!(listing->json = open_memstream(&items, &size)))
        return fail("out of memory");
    enum status status = take_listing(request, listing);
    listing->json_failed |= fclose(listing->json) != 0 || !items;
    if (!status && listing->json_failed)
        status = print_json(NULL);
    else if (!status)
        printf("[%s%s]\n", items, size ? "\n" : "");
    free(items);
    return status;
}

static enum status list_as_table(const struct request *request, struct listing *listing)
{
    enum status status = take_listing(request, listing);
    if (!status && listing->count)
        print_table(listing);
    else if (!status)
        say("no filters in %s", evb_store_location(request->store));
    return status;
}

enum status run_list(const struct request *request)
{
    struct listing listing = {0};
    enum status status =
        (given(request, OPT_JSON) ? list_as_json : list_as_table)(request, &listing);
    free(listing.entries);
    return listing.unreadable ? STATUS_ERROR : status;
}

struct gauge {
    const char *name;
    const char *help;
    double value; /* NAN for no sample */
};

enum {
    GAUGES = 12
};

/* The count leaves out the keys that live on by renewal. */
static double keys_of(const evb_info *info)
{
    bool renewed = info->flags & EVB_REFRESH && info->estimated_count > info->count;
    return (double)(renewed ? info->estimated_count : info->count);
}

/* Only the first has a value for a filter that is not readable. */
static struct gauge gauge_of(const struct entry *entry, size_t index)
{
    const evb_info *info = &entry->info;
    const struct gauge gauges[GAUGES] = {
        {"readable",
         "1 if the filter can be read; 0 if it cannot, as after damage or without permission.",
         entry->readable},
        {"keys", "The filter's count of keys.", keys_of(info)},
        {"capacity_keys",
         "Number of keys that the filter was sized for. Left out if it grows by itself.",
         makes_room(info) ? NAN : (double)info->capacity},
        {"over_capacity", "1 if it holds more keys than its error rate was promised for.",
         info->over_capacity},
        {"size_bytes", "Size of the filter's files, or of its data on Redis.", (double)info->bytes},
        {"error_rate", "False-positive rate now, worked out from the count.",
         info->current_error_rate},
        {"target_error_rate", "False-positive rate that was asked for.", target_rate(info)},
        {"added_keys", "Keys added to a static filter since its build.", (double)info->added},
        {"stuck_keys",
         "Keys that were added to a dynamic filter too often to count, and so cannot be removed.",
         info->count_limit ? (double)info->stuck_keys : NAN},
        {"allowed_keys", "Keys on the filter's allow-list, which are always reported as absent.",
         (double)info->allowed},
        {"unclean", "1 if keys added after the last sync may be missing, as after a power cut.",
         info->unclean},
        {"last_sync_timestamp_seconds",
         "When the filter was last synced to disk, or for a mirror, last copied; 0 if never.",
         (double)info->last_sync_ms / 1000},
    };
    return gauges[index];
}

/* A label must be UTF-8, so the high bytes of other text are written as %XX. */
static void print_label(const char *name, const char *value, bool is_utf8)
{
    printf("%s=\"", name);
    for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            printf("\\%c", *at == '\n' ? 'n' : *at);
        else if (*at >= 0x80 && !is_utf8)
            printf("%%%02X", *at);
        else
            (void)putchar(*at);
    }
    (void)putchar('"');
}

/* These keep one store's series apart from another's, and a mirror's from its source's. */
struct store_labels {
    const char *location; /* never has a password */
    bool is_utf8;
    bool store;
    bool mirror;
};

static struct store_labels label_store(const struct request *request)
{
    const char *location = evb_store_location(request->store);
    json_t *text = json_string(location);
    struct store_labels labels = {location, text != NULL, given(request, OPT_STORE_LABEL), false};
    json_decref(text);
    (void)evb_store_is_mirror(request->store, &labels.mirror);
    return labels;
}

static void print_sample(const char *filter, struct store_labels labels, struct gauge gauge)
{
    printf("everbloom_%s{", gauge.name);
    print_label("filter", filter, true);
    if (labels.mirror)
        print_label(",mirror", labels.location, labels.is_utf8);
    if (labels.store)
        print_label(",store", labels.location, labels.is_utf8);
    printf("} %.15g\n", gauge.value);
}

/* Nothing records the adds that a failover lost, so on Redis a filter is never known to be clean.
 */
static bool is_known(const struct request *request, struct gauge gauge)
{
    return evb_store_is_local(request->store) || gauge.value > 0 ||
           strcmp(gauge.name, "unclean") != 0;
}

enum status run_metrics(const struct request *request)
{
    struct listing listing = {0};
    enum status status = take_listing(request, &listing);
    if (!status && !listing.count)
        say("no filters in %s", evb_store_location(request->store));
    struct store_labels store = label_store(request);
    for (size_t index = 0; !status && index < GAUGES; index++) {
        struct gauge gauge = gauge_of(&(struct entry){0}, index);
        printf("# HELP everbloom_%s %s\n", gauge.name, gauge.help);
        printf("# TYPE everbloom_%s gauge\n", gauge.name);
        for (size_t i = 0; i < listing.count; i++) {
            const struct entry *entry = &listing.entries[i];
            gauge = gauge_of(entry, index);
            if ((entry->readable || index == 0) && !isnan(gauge.value) && is_known(request, gauge))
                print_sample(entry->name, store, gauge);
        }
    }
    free(listing.entries);
    return status;
}
