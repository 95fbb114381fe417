/* EXPIRE, TTL, PERSIST and their relatives, which are about a whole filter. */
#include "commands/command.h"
#include "filters/lifetime.h"
#include "filters/space.h"
#include "settings.h"

/* PEXPIRE, PEXPIREAT, PEXPIRETIME and PTTL. */
static bool counts_ms(struct words_in words)
{
    return strncasecmp(words.at[0].data, "p", 1) == 0;
}

/* False once it has put an error. */
static bool read_conditions(struct replies *out, struct words_in words, unsigned *conditions)
{
    static const char *const names[] = {"nx", "xx", "gt", "lt"};
    static const unsigned flags[] = {EVB_IF_NO_DEADLINE, EVB_IF_DEADLINE, EVB_IF_LATER,
                                     EVB_IF_EARLIER};
    for (size_t i = 3; i < words.count; i++) {
        unsigned bit = 0;
        while (bit < 4 && !is_word(words.at[i], names[bit]))
            bit++;
        if (bit == 4) {
            put_error(out, "ERR Unsupported option %.*s", SHOWN(words.at[i]));
            return false;
        }
        *conditions |= flags[bit];
    }
    const char *clash = NULL;
    if (*conditions & EVB_IF_NO_DEADLINE && *conditions != EVB_IF_NO_DEADLINE)
        clash = "NX and XX, GT or LT";
    else if (*conditions & EVB_IF_LATER && *conditions & EVB_IF_EARLIER)
        clash = "GT and LT";
    if (clash)
        put_error(out, "ERR %s options at the same time are not compatible", clash);
    return !clash;
}

/* From the open handle, so that a command which changes nothing need not wait for the store. */
static int read_deadline(const char *name, uint64_t *at_ms)
{
    struct handle *handle = NULL;
    *at_ms = 0;
    int code = filter_acquire(name, &handle);
    if (!code)
        code = evb_deadline(handle->filter, at_ms);
    filter_release(handle);
    return code == EVB_DROPPED ? EVB_NOT_FOUND : code;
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
    uint64_t old_ms = 0;
    bool set = false;
    struct booking booking = {0};
    if (at_ms <= now)
        space_expect_end(&booking, name.text, filter_bytes);
    int code = read_deadline(name.text, &old_ms);
    if (!code && !(conditions & (old_ms ? EVB_IF_NO_DEADLINE : EVB_IF_DEADLINE | EVB_IF_LATER)))
        code = evb_set_deadline(settings.store, name.text, held_id(name.text),
                                at_ms > 0 ? (uint64_t)at_ms : 1, conditions, &set);
    put_changed(out, code, set);
    /* It is gone for clients even if the drop fails. */
    bool dropped = set && at_ms <= now && !drop_due(name.text, NULL);
    space_settle(&booking, dropped, 0);
}

void run_persist(struct session *session, struct words_in words)
{
    struct name name = name_of(words.at[1]);
    uint64_t at_ms = 0;
    bool had_one = false;
    int code = read_deadline(name.text, &at_ms);
    if (at_ms)
        code = evb_clear_deadline(settings.store, name.text, &had_one);
    put_changed(&session->out, code, had_one);
}

static void put_time_since(struct replies *out, struct words_in words, uint64_t since_ms)
{
    struct name name = name_of(words.at[1]);
    uint64_t at_ms = 0;
    int code = read_deadline(name.text, &at_ms);
    uint64_t ms = at_ms > since_ms ? at_ms - since_ms : 0;
    if (code && code != EVB_NOT_FOUND)
        put_failure(out, code);
    else if (!at_ms)
        put_integer(out, code ? -2 : -1);
    else
        put_integer(out, (int64_t)(counts_ms(words) ? ms : (ms + 500) / 1000));
}

void run_ttl(struct session *session, struct words_in words)
{
    put_time_since(&session->out, words, (uint64_t)calendar_ms());
}

void run_expiretime(struct session *session, struct words_in words)
{
    put_time_since(&session->out, words, 0);
}
