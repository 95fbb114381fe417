#include "settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/clock.h"

enum {
    DEFAULT_PORT = 6380,
    MOST_HANDLES = 8192
};

struct settings settings;

static void default_to(uint64_t *setting, uint64_t value)
{
    if (!*setting)
        *setting = value;
}

/* Half for clients and a quarter for filters. The rest are for the calls in progress. */
static enum status share_descriptors(bool clients_given)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    uint64_t descriptors = limit.rlim_cur;
    settings.max_handles = descriptors / 4 < MOST_HANDLES ? descriptors / 4 : MOST_HANDLES;
    if (settings.options.max_clients <= descriptors / 2)
        return STATUS_OK;
    if (clients_given)
        return fail("--max-clients needs twice as many file descriptors, and the limit is %" PRIu64,
                    descriptors);
    settings.options.max_clients = descriptors / 2;
    return STATUS_OK;
}

enum status settings_read(const struct request *request)
{
    struct serving *options = &settings.options;
    *options = request->serving;
    if (!given(request, OPT_PORT))
        options->port = options->socket && !options->address ? NO_PORT : DEFAULT_PORT;
    default_to(&options->sync_ms, 10000);
    default_to(&options->max_clients, 10000);
    default_to(&options->max_request, 64 << 20);
    default_to(&options->max_output, 64 << 20);
    default_to(&options->max_filter, UINT64_C(8) << 30);
    settings.allows_flush = given(request, OPT_ALLOW_FLUSH);
    settings.started_ms = now_ms();
    settings.password = getenv("EVERBLOOM_SERVE_PASSWORD");
    if (settings.password && !settings.password[0])
        settings.password = NULL;
    if (!options->certificate != !options->key)
        return fail("--tls-cert and --tls-key go together");
    if (options->certificate && options->port == NO_PORT)
        return fail("TLS is for a port, and --socket alone opens none; add --port");
    return share_descriptors(given(request, OPT_MAX_CLIENTS));
}
