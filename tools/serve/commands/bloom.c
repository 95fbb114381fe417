/* BF.* commands, with RedisBloom's replies and its errors in its order. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "commands/create.h"

enum {
    MAX_EXPANSION = 32768,
    OUR_EXPANSION = 4
};

static const double MAX_ERROR_RATE = 0.25;

static struct words_in words_from(struct words_in words, size_t first)
{
    return (struct words_in){words.at + first, words.count - first};
}

void bf_add(struct session *session, struct words_in words)
{
    batch_gather(session, words.at[1], true, words_from(words, 2), false);
}

void bf_madd(struct session *session, struct words_in words)
{
    batch_gather(session, words.at[1], true, words_from(words, 2), true);
}

void bf_exists(struct session *session, struct words_in words)
{
    batch_gather(session, words.at[1], false, words_from(words, 2), false);
}

void bf_mexists(struct session *session, struct words_in words)
{
    batch_gather(session, words.at[1], false, words_from(words, 2), true);
}

struct sizing {
    double error_rate;
    int64_t capacity;
    int64_t expansion; /* only whether it is 0 counts */
    bool nonscaling;
    uint64_t ttl_ms;
};

static bool valid_rate(double rate)
{
    return rate > 0 && rate < 1;
}

static bool valid_capacity(int64_t capacity)
{
    return capacity >= 1 && (uint64_t)capacity <= EVB_MAX_CAPACITY;
}

static bool valid_expansion(int64_t expansion)
{
    return expansion >= 0 && expansion <= MAX_EXPANSION;
}

static bool read_ttl(evb_key word, uint64_t *ms)
{
    double seconds = 0;
    if (!read_real(word, &seconds) || seconds * 1000 < EVB_MIN_TTL_MS ||
        seconds * 1000 > (double)EVB_MAX_TTL_MS)
        return false;
    *ms = (uint64_t)llround(seconds * 1000);
    return true;
}

static evb_options options_for(struct sizing sizing)
{
    bool scales = !sizing.nonscaling && sizing.expansion;
    evb_options options = default_options();
    options.kind = sizing.ttl_ms ? EVB_EXPIRING : scales ? EVB_GROWING : EVB_FIXED;
    options.flags = sizing.ttl_ms && scales ? EVB_AUTO_CAPACITY : 0;
    options.capacity = (uint64_t)sizing.capacity;
    options.error_rate = fmin(sizing.error_rate, MAX_ERROR_RATE);
    options.ttl_ms = sizing.ttl_ms;
    return options;
}

/* Returns the error, if any. */
static const char *read_reserve_options(struct words_in words, struct sizing *sizing)
{
    bool expands = false;
    for (size_t i = 0; i < words.count; i++) {
        if (is_word(words.at[i], "nonscaling")) {
            sizing->nonscaling = true;
        } else if (is_word(words.at[i], "expansion")) {
            if (++i == words.count)
                return "ERR no expansion";
            if (!read_integer(words.at[i], &sizing->expansion))
                return "ERR bad expansion";
            expands = sizing->expansion;
        } else if (!is_word(words.at[i], "ttl")) {
            return "ERR unknown argument; BF.RESERVE takes EXPANSION, NONSCALING and TTL";
        } else if (++i == words.count || !read_ttl(words.at[i], &sizing->ttl_ms)) {
            return "ERR bad TTL; it is in seconds, from 0.1 to ten years";
        }
    }
    if (expands && sizing->nonscaling)
        return "Nonscaling filters cannot expand";
    return valid_expansion(sizing->expansion) ? NULL
                                              : "ERR expansion must be in the range [0, 32768]";
}

void bf_reserve(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct sizing sizing = {.expansion = OUR_EXPANSION};
    const char *error = NULL;
    if (!read_real(words.at[2], &sizing.error_rate)) {
        put_error(out, "ERR bad error rate");
    } else if (!valid_rate(sizing.error_rate)) {
        put_error(out, "ERR error rate must be in the range (0.000000, 1.000000)");
    } else if (!read_integer(words.at[3], &sizing.capacity)) {
        put_error(out, "ERR bad capacity");
    } else if (!valid_capacity(sizing.capacity)) {
        put_error(out, "ERR capacity must be in the range [1, %" PRIu64 "]", EVB_MAX_CAPACITY);
    } else if ((error = read_reserve_options(words_from(words, 4), &sizing))) {
        put_error(out, "%s", error);
    } else {
        evb_options options = options_for(sizing);
        reserve_filter(out, words.at[1], &options);
    }
}

/* One with a value, of which `option` is the first word. Returns the error, if any. */
static const char *read_insert_option(const evb_key *option, struct sizing *sizing)
{
    if (is_word(*option, "capacity"))
        return read_integer(option[1], &sizing->capacity) && valid_capacity(sizing->capacity)
                   ? NULL
                   : "Bad capacity";
    if (is_word(*option, "error"))
        return read_real(option[1], &sizing->error_rate) && valid_rate(sizing->error_rate)
                   ? NULL
                   : "Bad error rate";
    if (is_word(*option, "expansion"))
        return read_integer(option[1], &sizing->expansion) && valid_expansion(sizing->expansion)
                   ? NULL
                   : "Bad expansion";
    if (is_word(*option, "ttl"))
        return read_ttl(option[1], &sizing->ttl_ms) ? NULL : "Bad TTL";
    return "Unknown argument received";
}

void bf_insert(struct session *session, struct words_in words)
{
    evb_options options = default_options();
    struct sizing sizing = {options.error_rate, (int64_t)options.capacity, OUR_EXPANSION, false, 0};
    bool creates = true;
    const char *error = NULL;
    size_t at = 2;
    for (; !error && at + 1 < words.count && !is_word(words.at[at], "items"); at++) {
        if (is_word(words.at[at], "nocreate"))
            creates = false;
        else if (is_word(words.at[at], "nonscaling"))
            sizing.nonscaling = true;
        else
            error = read_insert_option(&words.at[at++], &sizing);
    }
    if (error) {
        put_error(&session->out, "%s", error);
    } else if (at + 1 >= words.count) {
        refuse_count(&session->out, "bf.insert");
    } else {
        options = options_for(sizing);
        batch_gather(session, words.at[1], true, words_from(words, at + 1), true);
        batch_finish_with(session, creates ? &options : NULL);
    }
}

void bf_card(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    uint64_t count = 0;
    int code = filter_acquire(name.text, &handle);
    if (!code)
        code = evb_count(handle->filter, &count, NULL);
    if (code && code != EVB_NOT_FOUND && code != EVB_DROPPED)
        put_failure(&session->out, code);
    else
        put_integer(&session->out, (int64_t)count);
    filter_release(handle);
}

/* A first segment has the room of whole pages, but a client expects the number that it gave. */
static uint64_t capacity_of(const evb_info *info)
{
    /* It may have been given none, and takes keys past its room until one finds no slot. */
    if (info->kind == EVB_DYNAMIC && (!info->capacity || info->count > info->capacity))
        return info->room > info->count ? info->room : info->count;
    return info->count <= info->capacity || info->kind == EVB_EXPIRING ? info->capacity
                                                                       : info->room;
}

/* Below 0 if it does not scale. */
static int64_t expansion_of(const evb_info *info)
{
    if (info->kind == EVB_DYNAMIC)
        return DYNAMIC_EXPANSION;
    bool scales =
        info->kind == EVB_GROWING || info->kind == EVB_STATIC || info->flags & EVB_AUTO_CAPACITY;
    return scales ? OUR_EXPANSION : -1;
}

void bf_info(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    evb_info *info = describe_filter(out, words.at[1]);
    if (!info)
        return;
    const struct {
        const char *selector;
        const char *label;
        int64_t value; /* below 0 for none */
    } rows[] = {
        {"capacity", "Capacity", (int64_t)capacity_of(info)},
        {"size", "Size", (int64_t)info->bytes},
        {"filters", "Number of filters", (int64_t)info->file_count},
        {"items", "Number of items inserted", (int64_t)info->count},
        {"expansion", "Expansion rate", expansion_of(info)},
    };
    evb_info_free(info);
    size_t first = 0;
    size_t end = sizeof rows / sizeof *rows;
    while (words.count == 3 && first < end && !is_word(words.at[2], rows[first].selector))
        first++;
    if (first == end) {
        put_error(out, "Invalid information value");
        return;
    }
    end = words.count == 3 ? first + 1 : end;
    bool labelled = words.count == 2 || out->resp3;
    (labelled ? put_map : put_array)(out, end - first);
    for (size_t i = first; i < end; i++) {
        if (labelled)
            put_status(out, rows[i].label);
        rows[i].value < 0 ? put_null(out) : put_integer(out, rows[i].value);
    }
}

/* RedisBloom has a line for each layer. Here one stands for all. */
void bf_debug(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    evb_info *info = describe_filter(out, words.at[1]);
    if (!info)
        return;
    char line[200];
    put_array(out, 2);
    (void)snprintf(line, sizeof line, "size:%" PRIu64, info->count);
    put_text(out, line);
    (void)snprintf(line, sizeof line,
                   "bytes:%" PRIu64 " bits:%" PRIu64 " hashes:%u capacity:%" PRIu64 " size:%" PRIu64
                   " ratio:%g",
                   info->bytes, info->m, info->k, capacity_of(info), info->count,
                   info->error_rate + info->old_part_error_rate);
    put_text(out, line);
    evb_info_free(info);
}
