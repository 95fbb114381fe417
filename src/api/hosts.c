/* The public functions on host names. */
#include <string.h>

#include "api/checks.h"
#include "api/require.h"
#include "host/lookups.h"
#include "host/name.h"

static int check_hosts(struct checks *checks, size_t first, size_t count)
{
    evb_filter *filter = checks->filter;
    struct lookups lookups;
    size_t hostless = 0;
    int code = 0;
    for (size_t at = first, end = first + count; !code && at < end; at += lookups.texts) {
        gather_lookups(&lookups, checks->keys + at, end - at, filter->simd, &hostless);
        if (lookups.count)
            code =
                filter->backend->check_many(filter, lookups.keys, lookups.count, lookups.present);
        if (!code)
            answer_lookups(&lookups, checks->present + at);
    }
    if (hostless)
        checks->hostless += hostless;
    return code;
}

int evb_check_hosts(evb_filter *filter, const evb_key *texts, size_t count, bool *present,
                    size_t *hostless)
{
    int code = require_filter(filter, check_many, "check", READING);
    if (!code)
        code = require_keys(texts, count);
    if (!code && count)
        code = require_result(present);
    struct checks checks = {check_hosts, filter, texts, count, .present = present};
    if (!code)
        code = run_checks(&checks);
    if (code && present)
        memset(present, 1, count);
    if (hostless)
        *hostless = code ? 0 : checks.hostless;
    return code;
}

int evb_check_host(evb_filter *filter, const void *text, size_t size, bool *present)
{
    return evb_check_hosts(filter, &(evb_key){text, size}, 1, present, NULL);
}

int evb_host_name(const void *text, size_t size, char name[EVB_MAX_HOST + 1])
{
    evb_key written = {text, size};
    int code = clear_result(name);
    if (code || (code = require_keys(&written, 1)))
        return code;
    struct host_name converted;
    convert_host(written, &converted);
    if (!is_dns_name(&converted))
        return fail(EVB_INVALID,
                    "a host name must be like ads.example.com: letters, digits, '-' and '_', with "
                    "dots between the labels; a URL or an IP address is not one");
    memcpy(name, converted.text, converted.size + 1);
    return 0;
}
