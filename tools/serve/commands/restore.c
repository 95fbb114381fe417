/* RESTORE, which is what Redis's MIGRATE sends, with Redis's errors in its order. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "commands/create.h"
#include "common/units.h"
#include "filters/import.h"
#include "filters/lifetime.h"
#include "filters/transfers.h"
#include "settings.h"

struct restoring {
    bool replaces;
    bool absolute;
};

/* False once it has put an error. IDLETIME and FREQ steer eviction, and no filter is evicted. */
static bool read_options(struct replies *out, struct words_in words, struct restoring *restoring)
{
    bool had_idletime = false;
    bool had_freq = false;
    for (size_t i = 4; i < words.count; i++) {
        bool idletime = is_word(words.at[i], "idletime") && !had_freq;
        bool freq = is_word(words.at[i], "freq") && !had_idletime;
        int64_t number = 0;
        if (is_word(words.at[i], "replace")) {
            restoring->replaces = true;
        } else if (is_word(words.at[i], "absttl")) {
            restoring->absolute = true;
        } else if (!(idletime || freq) || ++i == words.count) {
            refuse_syntax(out);
            return false;
        } else if (!read_integer(words.at[i], &number)) {
            refuse_integer(out);
            return false;
        } else if (number < 0 || (freq && number > 255)) {
            put_error(out, freq ? "ERR Invalid FREQ value, must be >= 0 and <= 255"
                                : "ERR Invalid IDLETIME value, must be >= 0");
            return false;
        }
        had_idletime |= idletime;
        had_freq |= freq;
    }
    return true;
}

static void put_outcome(struct replies *out, int code)
{
    if (code == EVB_EXISTS)
        put_error(out, "BUSYKEY Target key name already exists.");
    else if (code == EVB_DAMAGED)
        put_error(out, "ERR DUMP payload version or checksum are wrong: %s", evb_last_error());
    else if (code == EVB_UNSUPPORTED)
        put_error(out, "ERR Bad data format: %s", evb_last_error());
    else if (code == EVB_NO_SPACE)
        put_error(out, "ERR Insufficient memory to create filter: %s (--max-filter is %s)",
                  evb_last_error(), readable_bytes(settings.options.max_filter).text);
    else
        put_ok_or_failure(out, code);
}

/* With a deadline that has passed, the payload is still checked and a filter still replaced. */
static void restore(struct replies *out, const char *name, evb_key payload, int64_t deadline_ms,
                    unsigned flags)
{
    evb_import_options options = EVB_IMPORT_INIT;
    options.deadline_ms = (uint64_t)deadline_ms;
    int fd = memfd_create("payload", MFD_CLOEXEC);
    if (fd < 0 || !write_at(fd, payload, 0)) {
        put_error(out, "ERR cannot hold the payload: %s", strerror(errno));
    } else {
        int code = import_redisbloom(name, fd, payload.size, options, flags);
        put_outcome(out, code);
        if (!code && deadline_ms && deadline_ms <= calendar_ms())
            (void)drop_due(name, NULL); /* it is gone for clients in any case */
        handle_forget(name);
    }
    if (fd >= 0)
        (void)close(fd);
}

void run_restore(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name name = name_of(words.at[1]);
    struct restoring restoring = {0};
    int64_t ms = 0;
    int code = 0;
    if (!read_options(out, words, &restoring))
        return;
    if (!name.text[0])
        refuse_name(out);
    else if (!restoring.replaces && (code = probe_filter(name.text)) != EVB_NOT_FOUND)
        put_outcome(out, code ? code : EVB_EXISTS);
    else if (!read_integer(words.at[2], &ms))
        refuse_integer(out);
    else if (ms < 0)
        put_error(out, "ERR Invalid TTL value, must be >= 0");
    else if (ms && !restoring.absolute && __builtin_add_overflow(ms, calendar_ms(), &ms))
        put_error(out, "ERR invalid expire time in 'restore' command");
    else
        restore(out, name.text, words.at[3], ms, restoring.replaces ? EVB_REPLACE : 0);
}
