#include "settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/clock.h"

enum {
    DEFAULT_PORT = 6380,
    DEFAULT_MAX_OPEN = 48000,
    RESTING_FOR_EACH_OPEN = 5, /* each takes a seventh of the memory */
    USUAL_MAP_LIMIT = 65530,
    WRITERS_DESCRIPTORS =
        34, /* the most that the library's handles take, and never over one each */
    STANDING_DESCRIPTORS = 32, /* for listeners, transfers and upkeep */
    THREAD_DESCRIPTORS = 6,    /* the most that one command has open */
    LEAST_THREADS = 2,
    THREAD_MAPS = 4 /* its stack and heap, each with a guard */
};

struct settings settings;

static void default_to(uint64_t *setting, uint64_t value)
{
    if (!*setting)
        *setting = value;
}

static void lower_to(uint64_t *setting, uint64_t most)
{
    *setting = *setting < most ? *setting : most;
}

/* Three quarters for filters, and half of the rest for threads. */
static enum status share_maps(bool open_given)
{
    char text[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    uint64_t maps =
        file && fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : USUAL_MAP_LIMIT;
    if (file)
        (void)fclose(file);
    settings.max_maps = maps / 4 * 3;
    settings.max_threads = maps / 8 / THREAD_MAPS;
    if (open_given && settings.options.max_open > settings.max_maps)
        return fail("--max-open can be at most %" PRIu64 ", as vm.max_map_count is %" PRIu64,
                    settings.max_maps, maps);
    lower_to(&settings.options.max_open, settings.max_maps);
    return STATUS_OK;
}

/* Up to half for clients. The rest are for the commands in progress. */
static enum status share_descriptors(bool clients_given)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    uint64_t descriptors = limit.rlim_cur;
    if (clients_given && settings.options.max_clients > descriptors / 2)
        return fail("--max-clients needs twice as many file descriptors, and the limit is %" PRIu64
                    "; lower it, or raise 'ulimit -n'",
                    descriptors);
    lower_to(&settings.options.max_clients, descriptors / 2);
    if (descriptors / 4 < WRITERS_DESCRIPTORS)
        lower_to(&settings.options.max_open, descriptors / 4);
    else
        settings.max_resting = settings.options.max_open * RESTING_FOR_EACH_OPEN;
    uint64_t taken = settings.options.max_clients + WRITERS_DESCRIPTORS + STANDING_DESCRIPTORS;
    uint64_t threads = descriptors > taken ? (descriptors - taken) / THREAD_DESCRIPTORS : 0;
    lower_to(&settings.max_threads, threads > LEAST_THREADS ? threads : LEAST_THREADS);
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
    default_to(&options->max_open, DEFAULT_MAX_OPEN);
    default_to(&options->max_request, 64 << 20);
    default_to(&options->max_output, 64 << 20);
    default_to(&options->max_filter, UINT64_C(8) << 30);
    settings.allows_flush = given(request, OPT_ALLOW_FLUSH);
    settings.read_only = given(request, OPT_READ_ONLY);
    settings.started_ms = now_ms();
    settings.password = getenv("EVERBLOOM_SERVE_PASSWORD");
    if (settings.password && !settings.password[0])
        settings.password = NULL;
    if (!options->certificate != !options->key)
        return fail("--tls-cert and --tls-key go together: give both, or neither");
    if (options->certificate && options->port == NO_PORT)
        return fail("TLS is for a port, and --socket alone opens none; add --port");
    enum status status = share_maps(given(request, OPT_MAX_OPEN));
    return status ? status : share_descriptors(given(request, OPT_MAX_CLIENTS));
}
