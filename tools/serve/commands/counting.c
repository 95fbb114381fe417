/* CF.* commands for counting and dynamic filters, which stand in for RedisBloom's cuckoo filter. */
#include "commands/create.h"

/* A counting filter cannot grow, so one that is made unasked is larger than RedisBloom's. */
enum {
    DEFAULT_CAPACITY = 100000
};

struct adding {
    bool only_absent;
    bool as_array;
};

static evb_options counting_options(int64_t capacity)
{
    evb_options options = default_options();
    options.kind = EVB_COUNTING;
    options.capacity = (uint64_t)capacity;
    return options;
}

static bool read_capacity(struct replies *out, evb_key word, int64_t *capacity)
{
    if (read_integer(word, capacity) && *capacity >= 1 && (uint64_t)*capacity <= EVB_MAX_CAPACITY)
        return true;
    put_error(out, "Bad capacity");
    return false;
}

static void refuse_kind(struct replies *out)
{
    put_error(out, "WRONGTYPE Operation against a key holding the wrong kind of value");
}

void cf_reserve(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    int64_t capacity = 0;
    if (words.count % 2 == 0) {
        refuse_count(out, "cf.reserve");
        return;
    }
    if (!read_capacity(out, words.at[2], &capacity))
        return;
    for (const evb_key *option = words.at + 3; option < words.at + words.count; option += 2) {
        if (!(is_word(*option, "bucketsize") || is_word(*option, "maxiterations") ||
              is_word(*option, "expansion")) ||
            !read_integer(option[1], &(int64_t){0})) {
            refuse_syntax(out);
            return;
        }
    }
    evb_options options = counting_options(capacity);
    reserve_filter(out, words.at[1], &options);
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
        code = evb_add(filter, key.data, key.size, added);
    *added |= !only_absent;
    return code;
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

static void add_keys(struct session *session, evb_key name, struct words_in keys,
                     struct adding adding, const evb_options *options)
{
    struct replies *out = &session->out;
    struct handle *handle = find_or_create(out, name, options);
    if (handle && !handle->counting && !handle->dynamic) {
        refuse_kind(out);
    } else if (handle) {
        if (adding.as_array)
            put_array(out, keys.count);
        int code = 0;
        for (size_t i = 0; i < keys.count && !session_overflows(session); i++) {
            bool added = false;
            if (!code || code == EVB_FULL)
                code = add_key(handle, keys.at[i], adding.only_absent, &added);
            put_outcome(out, adding, code, added);
        }
        handle->changes++;
    }
    handle_release(handle);
}

static void add_one(struct session *session, struct words_in words, bool only_absent)
{
    evb_options options = counting_options(DEFAULT_CAPACITY);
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
    int64_t capacity = DEFAULT_CAPACITY;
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
    evb_options options = counting_options(capacity);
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
    int code = handle_acquire(name.text, &handle);
    if (!code) {
        code = evb_remove(handle->filter, words.at[2].data, words.at[2].size, &removed);
        handle->changes += removed;
    }
    if (code == EVB_NOT_FOUND || code == EVB_DROPPED)
        put_error(out, "Not found");
    else if (code == EVB_UNSUPPORTED)
        refuse_kind(out);
    else if (code)
        put_failure(out, code);
    else
        put_bools(out, &removed, 1);
    handle_release(handle);
}

/* A stuck key's count is not known, and EVB_STUCK is the one answer that is never too low. */
void cf_count(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    unsigned times = 0;
    int code = handle_acquire(name.text, &handle);
    if (!code)
        code = evb_key_count(handle->filter, words.at[2].data, words.at[2].size, &times);
    if (code && code != EVB_NOT_FOUND && code != EVB_DROPPED)
        put_failure(&session->out, code);
    else
        put_integer(&session->out, code ? 0 : times);
    handle_release(handle);
}

/* Clients need all eight. Those that only a cuckoo filter has are 0. */
void cf_info(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    evb_info *info = describe_filter(out, words.at[1]);
    if (info && !takes_removes(info)) {
        refuse_kind(out);
    } else if (info) {
        const struct {
            const char *label;
            uint64_t value;
        } rows[] = {
            {"Size", info->bytes},
            {"Number of buckets", info->m},
            {"Number of filters", info->file_count},
            {"Number of items inserted", info->count},
            {"Number of items deleted", 0},
            {"Bucket size", 0},
            {"Expansion rate", info->kind == EVB_DYNAMIC ? DYNAMIC_EXPANSION : 0},
            {"Max iterations", 0},
        };
        put_map(out, sizeof rows / sizeof *rows);
        for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
            put_status(out, rows[i].label);
            put_integer(out, (int64_t)rows[i].value);
        }
    }
    evb_info_free(info);
}
