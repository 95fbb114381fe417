/* EXPIRE, TTL, PERSIST and their relatives, which are about a whole filter. */
#include "commands/command.h"
#include "filters/lifetime.h"

enum {
    IF_NONE = 1,
    IF_ANY = 2,
    IF_LATER = 4,
    IF_EARLIER = 8
};

/* PEXPIRE, PEXPIREAT and PTTL. */
static bool counts_ms(struct words_in words)
{
    return strncasecmp(words.at[0].data, "p", 1) == 0;
}

/* False once it has put an error. */
static bool read_conditions(struct replies *out, struct words_in words, unsigned *conditions)
{
    static const char *const names[] = {"nx", "xx", "gt", "lt"};
    for (size_t i = 3; i < words.count; i++) {
        unsigned bit = 0;
        while (bit < 4 && !is_word(words.at[i], names[bit]))
            bit++;
        if (bit == 4) {
            put_error(out, "ERR Unsupported option %.*s", SHOWN(words.at[i]));
            return false;
        }
        *conditions |= 1U << bit;
    }
    bool clash = (*conditions & IF_NONE && *conditions != IF_NONE) ||
                 (*conditions & IF_LATER && *conditions & IF_EARLIER);
    if (clash)
        put_error(out, "ERR these options are not compatible");
    return !clash;
}

static bool holds(unsigned conditions, int64_t old_ms, int64_t new_ms)
{
    unsigned met = old_ms ? IF_ANY : IF_NONE | IF_EARLIER;
    if (old_ms && new_ms != old_ms)
        met |= new_ms > old_ms ? IF_LATER : IF_EARLIER;
    return !(conditions & ~met);
}

static void put_changed(struct replies *out, int code, bool changed)
{
    if (code && code != EVB_NOT_FOUND)
        put_failure(out, code);
    else
        put_integer(out, !code && changed);
}

void run_expire(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    bool absolute = is_word(words.at[0], "expireat") || is_word(words.at[0], "pexpireat");
    int64_t now = calendar_ms();
    int64_t at_ms = 0;
    unsigned conditions = 0;
    if (!read_conditions(out, words, &conditions))
        return;
    if (!read_integer(words.at[2], &at_ms)) {
        refuse_integer(out);
        return;
    }
    if (__builtin_mul_overflow(at_ms, counts_ms(words) ? 1 : 1000, &at_ms) ||
        __builtin_add_overflow(at_ms, absolute ? 0 : now, &at_ms)) {
        put_error(out, "ERR invalid expire time in '%s%s' command",
                  counts_ms(words) ? "pexpire" : "expire", absolute ? "at" : "");
        return;
    }
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    int code = find_filter(name.text, &handle);
    bool changes = !code && holds(conditions, deadline_ms(handle), at_ms);
    if (changes)
        code = at_ms <= now ? drop_filter(name.text) : set_deadline(handle, at_ms);
    put_changed(out, code, changes);
    handle_release(handle);
}

void run_persist(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    int code = find_filter(name.text, &handle);
    bool changes = !code && deadline_ms(handle);
    put_changed(&session->out, changes ? set_deadline(handle, 0) : code, changes);
    handle_release(handle);
}

void run_ttl(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    struct handle *handle = NULL;
    int code = find_filter(name.text, &handle);
    int64_t at_ms = code ? 0 : deadline_ms(handle);
    int64_t left = at_ms - calendar_ms();
    left = left > 0 ? left : 0;
    if (code && code != EVB_NOT_FOUND)
        put_failure(&session->out, code);
    else if (!at_ms)
        put_integer(&session->out, code ? -2 : -1);
    else
        put_integer(&session->out, counts_ms(words) ? left : (left + 500) / 1000);
    handle_release(handle);
}
