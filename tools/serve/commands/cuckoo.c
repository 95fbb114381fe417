/*
 * CF.* commands. A dynamic filter stands in for RedisBloom's cuckoo filter, and a counting filter
 * for one that may not expand.
 */
#include <inttypes.h>
#include <stdio.h>

#include "commands/create.h"
#include "filters/space.h"
#include "filters/syncs.h"

/* Low enough for slots that count to 15, and high enough that they keep to 32 bits as it grows. */
static const double DYNAMIC_ERROR_RATE = 1e-5;

/* CF.RESERVE's options, in the order in which RedisBloom checks them. */
enum {
    ITERATIONS,
    BUCKET_SIZE,
    EXPANSION,
    OPTIONS
};

static const struct {
    const char *name;
    int least;
    int most;
    int usual;
} RESERVE_OPTIONS[OPTIONS] = {
    {"MAXITERATIONS", 1, 65535, 20}, {"BUCKETSIZE", 1, 255, 0}, {"EXPANSION", 0, 32768, 1}};

struct adding {
    bool only_absent;
    bool as_array;
};

/* With no capacity it starts at one page. */
static evb_options cuckoo_options(int64_t capacity, bool expands)
{
    evb_options options = default_options();
    options.kind = expands ? EVB_DYNAMIC : EVB_COUNTING;
    options.capacity = (uint64_t)capacity;
    options.error_rate = expands ? DYNAMIC_ERROR_RATE : options.error_rate;
    return options;
}

/* This and the next two are false once they have put an error. */
static bool read_capacity(struct replies *out, evb_key word, int64_t *capacity)
{
    bool valid =
        read_integer(word, capacity) && *capacity >= 1 && (uint64_t)*capacity <= EVB_MAX_CAPACITY;
    if (!valid)
        put_error(out, "Bad capacity");
    return valid;
}

/* RedisBloom also asks this of its own bucket size, but release 1.1 takes any capacity from 1. */
static bool check_capacity(struct replies *out, int64_t capacity, int64_t bucket_size)
{
    if (capacity < 2 * bucket_size)
        put_error(out, "Capacity must be in the range [2 * BUCKETSIZE, %" PRIu64 "]",
                  EVB_MAX_CAPACITY);
    return capacity >= 2 * bucket_size;
}

/* Of one that is given twice the first holds, as in RedisBloom. */
static bool read_reserve_options(struct replies *out, struct words_in words, int64_t *values)
{
    size_t known = 0;
    for (size_t option = 0; option < OPTIONS; option++) {
        const char *name = RESERVE_OPTIONS[option].name;
        int least = RESERVE_OPTIONS[option].least;
        int most = RESERVE_OPTIONS[option].most;
        values[option] = RESERVE_OPTIONS[option].usual;
        for (size_t at = words.count - 2; at > 2; at -= 2) {
            if (!is_word(words.at[at], name))
                continue;
            if (!read_integer(words.at[at + 1], &values[option])) {
                put_error(out, "Couldn't parse %s", name);
                return false;
            }
            if (values[option] < least || values[option] > most) {
                put_error(out, "%s: value must be in the range [%d, %d]", name, least, most);
                return false;
            }
            known += 2;
        }
    }
    if (3 + known < words.count)
        refuse_syntax(out);
    return 3 + known == words.count;
}

void cf_reserve(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    int64_t capacity = 0;
    int64_t values[OPTIONS];
    if (words.count % 2 == 0) {
        refuse_count(out, "cf.reserve");
    } else if (read_capacity(out, words.at[2], &capacity) &&
               read_reserve_options(out, words, values) &&
               check_capacity(out, capacity, values[BUCKET_SIZE])) {
        evb_options options = cuckoo_options(capacity, values[EXPANSION]);
        reserve_filter(out, words.at[1], &options);
    }
}

/*
 * In a counting filter, an add or remove of a stuck key changes only the filter's count. That must
 * not last, or one key could fill the filter, or make it look empty.
 */
static bool is_stuck(const struct handle *handle, evb_key key)
{
    unsigned times = 0;
    return handle->counting && !evb_key_count(handle->filter, key.data, key.size, &times) &&
           times == EVB_STUCK;
}

int add_copy(const struct handle *handle, evb_key key, bool *is_new)
{
    int code = evb_add(handle->filter, key.data, key.size, is_new);
    if (!code && !*is_new && is_stuck(handle, key))
        code = evb_remove(handle->filter, key.data, key.size, NULL);
    return code;
}

/* Racers that both find a key absent may both count it, which errs towards "present". One wins. */
static int add_key(const struct handle *handle, evb_key key, bool only_absent, bool *added)
{
    evb_filter *filter = handle->filter;
    if (only_absent && handle->dynamic)
        return evb_add_if_absent(filter, key.data, key.size, added);
    bool present = false;
    int code = only_absent ? evb_check(filter, key.data, key.size, &present) : 0;
    *added = false;
    if (!code && !present)
        code = add_copy(handle, key, added);
    *added |= !only_absent;
    return code;
}

static int remove_key(const struct handle *handle, evb_key key, bool *removed)
{
    *removed = is_stuck(handle, key);
    return *removed ? 0 : evb_remove(handle->filter, key.data, key.size, removed);
}

static void put_outcome(struct replies *out, struct adding adding, int code, bool added)
{
    if (code == EVB_FULL && adding.as_array && (adding.only_absent || !out->resp3))
        put_integer(out, -1);
    else if (code == EVB_FULL && adding.as_array)
        put_bools(out, &(bool){false}, 1);
    else if (code == EVB_FULL)
        put_error(out, "Filter is full");
    else if (code)
        put_failure(out, code);
    else if (adding.as_array && adding.only_absent)
        put_integer(out, added);
    else
        put_bools(out, &added, 1);
}

/* False, and with no reply, if the filter was dropped meanwhile. */
static bool add_keys_to(struct session *session, struct handle *handle, struct words_in keys,
                        struct adding adding)
{
    struct replies *out = &session->out;
    size_t earlier_bytes = buffer_size(&out->buffer);
    if (adding.as_array)
        put_array(out, keys.count);
    int code = 0;
    for (size_t i = 0; i < keys.count && code != EVB_DROPPED; i++) {
        bool added = false;
        if (code && code != EVB_FULL && session_overflows(session))
            break;
        if (!code || lacks_room(code))
            code = space_after_add(handle, add_key(handle, keys.at[i], adding.only_absent, &added));
        put_outcome(out, adding, code, added);
    }
    note_change(handle);
    if (code == EVB_DROPPED)
        out->buffer.end = out->buffer.start + earlier_bytes;
    return code != EVB_DROPPED;
}

static void add_keys(struct session *session, evb_key name, struct words_in keys,
                     struct adding adding, const evb_options *options)
{
    for (bool again = true; again;) {
        struct handle *handle = find_or_create(&session->out, name, options);
        bool counts = handle && (handle->counting || handle->dynamic);
        if (handle && !counts)
            refuse_kind(&session->out);
        again = counts && !add_keys_to(session, handle, keys, adding);
        filter_release(handle);
    }
}

static void add_one(struct session *session, struct words_in words, bool only_absent)
{
    evb_options options = cuckoo_options(0, true);
    add_keys(session, words.at[1], (struct words_in){words.at + 2, 1},
             (struct adding){only_absent, false}, &options);
}

void cf_add(struct session *session, struct words_in words)
{
    add_one(session, words, false);
}

void cf_addnx(struct session *session, struct words_in words)
{
    add_one(session, words, true);
}

static void insert(struct session *session, struct words_in words, bool only_absent)
{
    struct replies *out = &session->out;
    int64_t capacity = 0;
    bool creates = true;
    size_t at = 2;
    for (; at + 1 < words.count && !is_word(words.at[at], "items"); at++) {
        if (is_word(words.at[at], "nocreate")) {
            creates = false;
        } else if (!is_word(words.at[at], "capacity")) {
            put_error(out, "Unknown argument received");
            return;
        } else if (!read_capacity(out, words.at[++at], &capacity)) {
            return;
        }
    }
    evb_options options = cuckoo_options(capacity, true);
    if (at + 1 >= words.count)
        refuse_count(out, only_absent ? "cf.insertnx" : "cf.insert");
    else
        add_keys(session, words.at[1], (struct words_in){words.at + at + 1, words.count - at - 1},
                 (struct adding){only_absent, true}, creates ? &options : NULL);
}

void cf_insert(struct session *session, struct words_in words)
{
    insert(session, words, false);
}

void cf_insertnx(struct session *session, struct words_in words)
{
    insert(session, words, true);
}

void cf_del(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    bool removed = false;
    int code = filter_acquire(name.text, &handle);
    if (!code) {
        code = remove_key(handle, words.at[2], &removed);
        if (removed)
            note_change(handle);
    }
    if (code == EVB_NOT_FOUND || code == EVB_DROPPED)
        put_error(out, "Not found");
    else if (code == EVB_UNSUPPORTED)
        refuse_kind(out);
    else if (code)
        put_failure(out, code);
    else
        put_bools(out, &removed, 1);
    filter_release(handle);
}

/* A stuck key's count is not known, and EVB_STUCK is the one answer that is never too low. */
void cf_count(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    unsigned times = 0;
    int code = filter_acquire(name.text, &handle);
    if (!code)
        code = evb_key_count(handle->filter, words.at[2].data, words.at[2].size, &times);
    if (code == EVB_UNSUPPORTED)
        refuse_kind(&session->out);
    else if (code && code != EVB_NOT_FOUND && code != EVB_DROPPED)
        put_failure(&session->out, code);
    else
        put_integer(&session->out, code ? 0 : times);
    filter_release(handle);
}

/* No deletes are on record and no key is ever moved, so those two figures are always 0. */
struct figures {
    uint64_t bytes;
    uint64_t buckets;
    uint64_t filters;
    uint64_t items;
    uint64_t bucket_size;
    uint64_t expansion;
};

/* False once it has put an error. Each slot is given as a bucket, as their sizes vary by file. */
static bool read_figures(struct replies *out, evb_key name, struct figures *figures)
{
    evb_info *info = describe_filter(out, name);
    bool found = info && takes_removes(info);
    if (found) {
        bool dynamic = info->kind == EVB_DYNAMIC;
        *figures = (struct figures){info->bytes, info->m, info->file_count,
                                    info->count, dynamic, dynamic ? DYNAMIC_EXPANSION : 0};
    } else if (info) {
        refuse_kind(out);
    }
    evb_info_free(info);
    return found;
}

/* Clients need all eight. */
void cf_info(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct figures figures;
    if (!read_figures(out, words.at[1], &figures))
        return;
    const struct {
        const char *label;
        uint64_t value;
    } rows[] = {
        {"Size", figures.bytes},
        {"Number of buckets", figures.buckets},
        {"Number of filters", figures.filters},
        {"Number of items inserted", figures.items},
        {"Number of items deleted", 0},
        {"Bucket size", figures.bucket_size},
        {"Expansion rate", figures.expansion},
        {"Max iterations", 0},
    };
    put_map(out, sizeof rows / sizeof *rows);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        put_status(out, rows[i].label);
        put_integer(out, (int64_t)rows[i].value);
    }
}

void cf_debug(struct session *session, struct words_in words)
{
    struct figures figures;
    if (!read_figures(&session->out, words.at[1], &figures))
        return;
    char line[200];
    (void)snprintf(line, sizeof line,
                   "bktsize:%" PRIu64 " buckets:%" PRIu64 " items:%" PRIu64
                   " deletes:0 filters:%" PRIu64 " max_iterations:0 expansion:%" PRIu64,
                   figures.bucket_size, figures.buckets, figures.items, figures.filters,
                   figures.expansion);
    put_text(&session->out, line);
}
