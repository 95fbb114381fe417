/* Work that no client waits for: syncs, adding up the store, and ending what has had its time. */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "filters/lifetime.h"
#include "filters/pages.h"
#include "filters/space.h"
#include "filters/syncs.h"
#include "filters/transfers.h"
#include "settings.h"

enum {
    SWEEP_MS = 500
};

static pthread_t syncer;
static pthread_t sweeper;
static pthread_t adder;
static int stop_signal;
static int sync_signal;

/* False once it is time to stop. `signal` ends the sleep too, unless it is -1. */
static bool sleep_until(uint64_t wake_ms, int signal)
{
    uint64_t now = now_ms();
    struct timespec pause = timespec_of(wake_ms > now ? wake_ms - now : 0);
    struct pollfd signals[] = {{stop_signal, POLLIN, 0}, {signal, POLLIN, 0}};
    (void)ppoll(signals, 2, &pause, NULL);
    if (signals[1].revents)
        (void)eventfd_read(signal, &(eventfd_t){0});
    return !signals[0].revents;
}

static void *keep_syncing(void *unused)
{
    for (uint64_t began = now_ms(); sleep_until(began + settings.options.sync_ms, sync_signal);) {
        began = now_ms();
        (void)sync_changes();
    }
    return unused;
}

void upkeep_sync_soon(void)
{
    sync_expect();
    (void)eventfd_write(sync_signal, 1);
}

/* Apart from the sweeper, which can be long at its work. */
static void *keep_adding_up(void *unused)
{
    while (sleep_until(now_ms() + SWEEP_MS, -1))
        space_refresh();
    return unused;
}

static bool stopping(void)
{
    return !sleep_until(0, -1);
}

static void *keep_sweeping(void *unused)
{
    for (int said = 0; sleep_until(now_ms() + SWEEP_MS, -1);) {
        int code = settings.read_only ? 0 : drop_due(NULL, stopping);
        if (code && code != said)
            say("warning: cannot drop the filters that have expired, so they still take up space: "
                "%s",
                evb_last_error());
        said = code;
        transfers_end_idle();
        pages_end_idle();
    }
    return unused;
}

enum status upkeep_start(void)
{
    stop_signal = eventfd(0, EFD_CLOEXEC);
    sync_signal = eventfd(0, EFD_CLOEXEC);
    syncs_start();
    if (stop_signal < 0 || sync_signal < 0 || pthread_create(&adder, NULL, keep_adding_up, NULL) ||
        pthread_create(&syncer, NULL, keep_syncing, NULL) ||
        pthread_create(&sweeper, NULL, keep_sweeping, NULL))
        return fail("cannot start a thread");
    return STATUS_OK;
}

void upkeep_stop(void)
{
    (void)eventfd_write(stop_signal, 1);
    pthread_join(syncer, NULL);
    pthread_join(sweeper, NULL);
    pthread_join(adder, NULL);
}
