#include "commands/create.h"

#include "common/units.h"
#include "filters/space.h"
#include "settings.h"

/* Not the library's: the error is put. */
enum {
    REFUSED = -2
};

evb_options default_options(void)
{
    evb_options options = EVB_OPTIONS_INIT;
    options.kind = EVB_GROWING;
    options.capacity = 100;
    options.error_rate = 0.01;
    return options;
}

bool within_size_limit(struct replies *out, uint64_t bytes)
{
    if (bytes > settings.options.max_filter)
        put_error(out,
                  "ERR Insufficient memory to create filter: it needs %s, and --max-filter is %s",
                  readable_bytes(bytes).text, readable_bytes(settings.options.max_filter).text);
    return bytes <= settings.options.max_filter;
}

/* With a TTL it starts below its peak, and is of use only if there is room to reach that. */
static int create_planned(const char *name, const evb_options *options, const evb_info *plan)
{
    struct booking booking = {0};
    int code = space_book(&booking, plan->peak_bytes, plan->peak_bytes);
    if (!code)
        code = evb_create(settings.store, name, options, EVB_BEGIN_ADDS, NULL);
    space_settle(&booking, !code, plan->bytes);
    return code == OVER_MAX_SIZE && !probe_filter(name) ? EVB_EXISTS : code;
}

static int create(struct replies *out, const char *name, const evb_options *options)
{
    if (!name[0]) {
        refuse_name(out);
        return REFUSED;
    }
    evb_info *plan = NULL;
    int code = evb_plan(options, &plan);
    if (!code)
        code = within_size_limit(out, plan->peak_bytes) ? create_planned(name, options, plan)
                                                        : REFUSED;
    evb_info_free(plan);
    return code;
}

static bool is_bloom_filter(const char *name)
{
    struct handle *handle = NULL;
    bool is_bloom = !filter_acquire(name, &handle) && !handle->counting && !handle->dynamic;
    filter_release(handle);
    return is_bloom;
}

/* BF. commands work on every kind, so only CF.RESERVE can meet a wrong one. */
void reserve_filter(struct replies *out, evb_key name, const evb_options *options)
{
    struct name text = name_of(name);
    int code = create(out, text.text, options);
    /* This lets go of one that was due, and has a proper stop leave the new one clean. */
    struct handle *made = NULL;
    if (!code && !handle_acquire(text.text, &made))
        handle_release(made);
    bool cuckoo = options->kind == EVB_COUNTING || options->kind == EVB_DYNAMIC;
    if (code == EVB_EXISTS && cuckoo && is_bloom_filter(text.text))
        refuse_kind(out);
    else if (code != REFUSED)
        put_ok_or_failure(out, code);
}

struct handle *find_or_create(struct replies *out, evb_key name, const evb_options *options)
{
    struct name text = name_of(name);
    struct handle *handle = NULL;
    int code = 0;
    while ((code = filter_acquire(text.text, &handle)) == EVB_NOT_FOUND && options)
        if ((code = create(out, text.text, options)) && code != EVB_EXISTS)
            break;
    if (code && code != REFUSED)
        put_failure(out, code);
    return handle;
}

evb_info *describe_filter(struct replies *out, evb_key name)
{
    struct handle *handle = find_or_create(out, name, NULL);
    evb_info *info = NULL;
    int code = handle ? evb_describe(handle->filter, 0, &info) : 0;
    if (code)
        put_failure(out, code == EVB_DROPPED ? EVB_NOT_FOUND : code);
    filter_release(handle);
    return info;
}
