/* Each of these sets evb_last_error() and gives the code to return. */
#ifndef EVB_ERROR_H
#define EVB_ERROR_H

#include <errno.h>

#include "base/thread.h"
#include "everbloom.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* The arguments may include last_error(). Keeps errno, and appends the text of `cause`. */
PRINTF_LIKE(2) void set_error(int cause, const char *format, ...);

const char *last_error(void);

/* A failure, kept while other calls overwrite its message. */
struct saved_error {
    int code;
    char text[ERROR_BYTES];
};

struct saved_error save_error(int code);

static inline int restore_error(const struct saved_error *saved)
{
    if (saved->code)
        set_error(0, "%s", saved->text);
    return saved->code;
}

static inline int code_for_errno(int cause)
{
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return EVB_NO_SPACE;
    if (cause == EACCES || cause == EPERM || cause == EROFS)
        return EVB_READ_ONLY;
    return cause == ENOMEM ? EVB_NO_MEMORY : EVB_IO;
}

#define fail(code, ...) (set_error(0, __VA_ARGS__), (code))
#define fail_errno(...) (set_error(errno, __VA_ARGS__), code_for_errno(errno))
#define fail_memory() fail(EVB_NO_MEMORY, "out of memory")

/* Remedies that several messages end with. They must serve C, Python and the tool alike. */
#define RUN_REPAIR "run repair on the store, as with 'everbloom repair'"
#define ADD_AGAIN                                                                                  \
    "add the recent keys again, from its mark if it has one, then sync it with the 'recovered' "   \
    "option"

/* Both back ends refuse to move the mark of an unclean filter. */
#define fail_mark_while_unclean()                                                                  \
    fail(EVB_UNCLEAN, "it is unclean: keys added after its last sync may be missing, so the mark " \
                      "that shows where they start was not changed; " ADD_AGAIN)

static inline int take_damage(struct thread *thread)
{
    if (!thread->met_damage)
        return 0;
    thread->met_damage = false;
    return fail(EVB_DAMAGED,
                "part of this static filter is damaged, so it cannot answer; run verify to see "
                "where, then build it again or restore it from a backup");
}

/* Puts the filter's name before the message of a failure; passes 0 through. */
static inline int in_filter(int code, const char *name)
{
    return code ? fail(code, "filter '%s': %s", name, last_error()) : 0;
}

/* 0, or EVB_INVALID unless it is plain text. */
int require_name(const char *name);
int require_mark(const char *mark);

enum {
    QUOTED_BYTES = 256
};

/* A key may be any bytes. This gives its start in quotes, as plain text for a message. */
void quote_key(evb_key key, char quoted[QUOTED_BYTES]);

#endif
