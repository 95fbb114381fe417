#include "common/stop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"

static int event = -1;
static atomic_int caught;
static _Atomic uint64_t caught_at_ms;
static _Atomic(const char *) doomed_path;

static void die_by(int number)
{
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* timeout(1) sends its signal twice, to the child and to the group; that is not impatience. */
static void on_stop_signal(int number)
{
    int kept_errno = errno;
    if (!caught) {
        caught_at_ms = now_ms();
        caught = number;
        stop_ask();
    } else if (now_ms() - caught_at_ms >= 1000) {
        die_by(number);
    }
    errno = kept_errno;
}

static void on_fatal_signal(int number)
{
    const char *path = doomed_path;
    if (path)
        (void)unlink(path);
    die_by(number);
}

static void catch_signals(void (*handler)(int))
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        (void)sigaction(numbers[i], NULL, &action);
        if (action.sa_handler == SIG_IGN) /* as under nohup */
            continue;
        action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART};
        (void)sigaction(numbers[i], &action, NULL);
    }
}

enum status stop_on_signals(void)
{
    event = eventfd(0, EFD_CLOEXEC);
    if (event < 0)
        return fail("cannot make an event descriptor: %s", strerror(errno));
    catch_signals(on_stop_signal);
    return STATUS_OK;
}

void unlink_on_signals(const char *path)
{
    doomed_path = path;
    catch_signals(on_fatal_signal);
}

int stop_fd(void)
{
    return event;
}

void stop_ask(void)
{
    (void)eventfd_write(event, 1);
}

bool stop_wait(uint64_t ms)
{
    struct pollfd wait = {event, POLLIN, 0};
    struct timespec time = timespec_of(ms);
    return ppoll(&wait, 1, &time, NULL) > 0 || caught;
}

bool stop_signalled(void)
{
    return caught;
}

void stop_raise(void)
{
    if (caught)
        die_by(caught);
}

void stop_forget(void)
{
    caught = 0;
}
