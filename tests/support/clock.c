#include "clock.h"

#include <time.h>

#include "workers.h"

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
/* NOLINTEND(bugprone-reserved-identifier) */

static _Atomic int64_t *now_ms;
static int hurried_readings;
static int64_t ms_a_reading;
static void (*watcher)(void);

void stop_clock(void)
{
    now_ms = shared_memory(sizeof *now_ms);
    hurried_readings = 0;
    *now_ms = INT64_C(1700000012345);
}

void move_clock(int64_t milliseconds)
{
    *now_ms += milliseconds;
}

void hurry_clock(int readings, int64_t milliseconds)
{
    hurried_readings = readings;
    ms_a_reading = milliseconds;
}

void watch_clock(void (*watch)(void))
{
    watcher = watch;
}

int64_t clock_ms(void)
{
    return *now_ms;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!now_ms || clock != CLOCK_REALTIME)
        return __real_clock_gettime(clock, time);
    if (hurried_readings) {
        hurried_readings--;
        move_clock(ms_a_reading);
    }
    if (watcher)
        watcher();
    int64_t now = *now_ms;
    if (watcher)
        watcher();
    *time = (struct timespec){now / 1000, now % 1000 * 1000000};
    return 0;
}
