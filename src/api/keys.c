/* The public functions that take keys. */
#include <string.h>

#include "api/checks.h"
#include "api/require.h"

#define ENTRY_OF(filter, entry) ((filter) ? (filter)->backend->entry : NULL)

static int begin_change(evb_filter *filter, keys_fn *change, const char *action,
                        const evb_key *keys, size_t count, bool *results)
{
    if (results)
        memset(results, 0, count);
    int code = check_filter(filter, change, action, WRITING);
    return code ? code : require_keys(keys, count);
}

static int change_keys(evb_filter *filter, keys_fn *change, const char *action, const evb_key *keys,
                       size_t count, bool *results)
{
    int code = begin_change(filter, change, action, keys, count, results);
    return code ? code : change(filter, keys, count, results);
}

/* Passes the keys before the first new one, and refuses that. */
static int add_repeats(evb_filter *filter, keys_fn *add, const evb_key *keys, size_t count,
                       bool *is_new)
{
    bool present[CHUNK];
    int code = filter->backend->check_many(filter, keys, count, present);
    size_t repeats = 0;
    while (!code && repeats < count && present[repeats])
        repeats++;
    if (repeats)
        code = add(filter, keys, repeats, is_new);
    if (!code && repeats < count)
        return in_filter(
            fail(EVB_FULL, "it is full, and was opened to refuse new keys once full; grow it if it "
                           "is a fixed filter, or replace it with a larger one"),
            filter->opened_as);
    return code;
}

/* In ever smaller steps as the room runs out, so that racing writers hardly pass it. */
static int add_unless_full(evb_filter *filter, keys_fn *add, const evb_key *keys, size_t count,
                           bool *is_new)
{
    enum {
        RACING_WRITERS = 64
    };
    int code = 0;
    for (size_t done = 0, size = 0; !code && done < count; done += size) {
        int64_t room = 0;
        bool *results = is_new ? is_new + done : NULL;
        code = filter->backend->room ? filter->backend->room(filter, &room)
                                     : filter->backend->count(filter, &(uint64_t){0}, &room);
        if (code)
            break;
        size = room > 0 ? (size_t)(room - 1) / RACING_WRITERS + 1 : CHUNK;
        size = size < count - done ? size : count - done;
        code = room > 0 ? add(filter, keys + done, size, results)
                        : add_repeats(filter, add, keys + done, size, results);
    }
    return code;
}

static int add_with(evb_filter *filter, keys_fn *add, const evb_key *keys, size_t count,
                    bool *is_new)
{
    int code = begin_change(filter, add, "add", keys, count, is_new);
    if (code || !count)
        return code;
    return filter->fails_when_full ? add_unless_full(filter, add, keys, count, is_new)
                                   : add(filter, keys, count, is_new);
}

static bool is_shared(const evb_filter *filter, size_t count)
{
    return filter && count_shares(&filter->sharing, count, LEAST_SHARE_KEYS) > 1;
}

int evb_add_many(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    keys_fn *add =
        is_shared(filter, count) ? filter->backend->add_many_shared : ENTRY_OF(filter, add_many);
    return add_with(filter, add, keys, count, is_new);
}

int evb_add_many_if_absent(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    keys_fn *add = is_shared(filter, count) ? filter->backend->add_if_absent_shared
                                            : ENTRY_OF(filter, add_if_absent);
    return add_with(filter, add ? add : ENTRY_OF(filter, add_many), keys, count, is_new);
}

int evb_add_if_absent(evb_filter *filter, const void *key, size_t size, bool *is_new)
{
    return evb_add_many_if_absent(filter, &(evb_key){key, size}, 1, is_new);
}

static int check_keys(struct checks *checks, size_t first, size_t count)
{
    return checks->filter->backend->check_many(checks->filter, checks->keys + first, count,
                                               checks->present + first);
}

__attribute__((noinline)) static int check_batch(evb_filter *filter, const evb_key *keys,
                                                 size_t count, bool *present)
{
    int code = require_filter(filter, check_many, "check", READING);
    if (!code)
        code = require_keys(keys, count);
    if (!code && count)
        code = require_result(present);
    if (!code && count)
        code = run_checks(&(struct checks){check_keys, filter, keys, count, .present = present});
    if (code && present)
        memset(present, 1, count);
    return code;
}

/* Out of line, so that the usual calls below need no stack frame. */
__attribute__((noinline)) static int add_as_batch(evb_filter *filter, evb_key key, bool *is_new)
{
    return evb_add_many(filter, &key, 1, is_new);
}

__attribute__((noinline)) static int check_as_batch(evb_filter *filter, evb_key key, bool *present)
{
    return check_batch(filter, &key, 1, present);
}

int evb_add(evb_filter *filter, const void *key, size_t size, bool *is_new)
{
    if (!filter || !key || filter->read_only || filter->fails_when_full || !filter->backend->add)
        return add_as_batch(filter, (evb_key){key, size}, is_new);
    return filter->backend->add(filter, key, size, is_new);
}

int evb_check(evb_filter *filter, const void *key, size_t size, bool *present)
{
    if (!present || !filter || !filter->backend->check || !key)
        return check_as_batch(filter, (evb_key){key, size}, present);
    return filter->backend->check(filter, key, size, present);
}

int evb_check_many(evb_filter *filter, const evb_key *keys, size_t count, bool *present)
{
    if (count - 1 >= FEW_KEYS || !filter || !filter->backend->check || !keys || !present)
        return check_batch(filter, keys, count, present);
    for (size_t i = 0; i < count; i++)
        if (!keys[i].data ||
            filter->backend->check(filter, keys[i].data, keys[i].size, &present[i]))
            return check_batch(filter, keys, count, present);
    return 0;
}

int evb_remove_many(evb_filter *filter, const evb_key *keys, size_t count, bool *removed)
{
    return change_keys(filter, ENTRY_OF(filter, remove_many), "remove keys", keys, count, removed);
}

int evb_remove(evb_filter *filter, const void *key, size_t size, bool *removed)
{
    return evb_remove_many(filter, &(evb_key){key, size}, 1, removed);
}

int evb_key_counts(evb_filter *filter, const evb_key *keys, size_t count, unsigned *times)
{
    int code = require_filter(filter, key_counts, "count a key's adds", READING);
    if (!code)
        code = require_keys(keys, count);
    if (!code && count)
        code = require_result(times);
    if (!code)
        code = filter->backend->key_counts(filter, keys, count, times);
    for (size_t i = 0; code && times && i < count; i++)
        times[i] = EVB_STUCK;
    return code;
}

int evb_key_count(evb_filter *filter, const void *key, size_t size, unsigned *times)
{
    return evb_key_counts(filter, &(evb_key){key, size}, 1, times);
}

int evb_allow_add(evb_filter *filter, const evb_key *keys, size_t count, bool *changed)
{
    return change_keys(filter, ENTRY_OF(filter, allow_add), "change an allow-list", keys, count,
                       changed);
}

int evb_allow_remove(evb_filter *filter, const evb_key *keys, size_t count, bool *changed)
{
    return change_keys(filter, ENTRY_OF(filter, allow_remove), "change an allow-list", keys, count,
                       changed);
}

int evb_allow_list(evb_filter *filter, evb_key_fn *visit, void *context)
{
    int code = require_filter(filter, allow_list, "read an allow-list", READING);
    return code || (code = require_visitor(visit))
               ? code
               : filter->backend->allow_list(filter, visit, context);
}
