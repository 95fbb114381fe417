/* Work that no client waits for: syncs, and ending filters and transfers whose time has come. */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "filters/lifetime.h"
#include "filters/syncs.h"
#include "filters/transfers.h"
#include "settings.h"

enum {
    SWEEP_MS = 500
};

static pthread_t syncer;
static pthread_t sweeper;
static int stop_signal;

/* False once it is time to stop. */
static bool sleep_until(uint64_t wake_ms)
{
    uint64_t now = now_ms();
    struct timespec pause = timespec_of(wake_ms > now ? wake_ms - now : 0);
    return ppoll(&(struct pollfd){stop_signal, POLLIN, 0}, 1, &pause, NULL) <= 0;
}

static void *keep_syncing(void *unused)
{
    for (uint64_t began = now_ms(); sleep_until(began + settings.options.sync_ms);) {
        began = now_ms();
        (void)sync_changes();
    }
    return unused;
}

static bool stopping(void)
{
    return !sleep_until(0);
}

static void *keep_sweeping(void *unused)
{
    for (int said = 0; sleep_until(now_ms() + SWEEP_MS);) {
        int code = drop_due(NULL, stopping);
        if (code && code != said)
            say("warning: cannot drop the filters that are due: %s", evb_last_error());
        said = code;
        transfers_end_idle();
    }
    return unused;
}

enum status upkeep_start(void)
{
    stop_signal = eventfd(0, EFD_CLOEXEC);
    if (stop_signal < 0 || pthread_create(&syncer, NULL, keep_syncing, NULL) ||
        pthread_create(&sweeper, NULL, keep_sweeping, NULL))
        return fail("cannot start a thread");
    return STATUS_OK;
}

void upkeep_stop(void)
{
    (void)eventfd_write(stop_signal, 1);
    pthread_join(syncer, NULL);
    pthread_join(sweeper, NULL);
}
