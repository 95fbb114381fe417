/* `everbloom serve`, which runs this program with its own arguments. See docs/server.md. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "commands/table.h"
#include "filters/lifetime.h"
#include "filters/space.h"
#include "filters/syncs.h"
#include "net/connection.h"
#include "net/loop.h"
#include "options.h"
#include "settings.h"

static void warn_of_mirror(void)
{
    bool is_mirror = false;
    if (!settings.read_only && !evb_store_is_mirror(settings.store, &is_mirror) && is_mirror)
        say("warning: %s is a mirror of another store, and once a client writes to it, 'everbloom "
            "mirror' can never update it again; to keep it as a standby, use --read-only",
            evb_store_location(settings.store));
}

static enum status serve(void)
{
    if (!evb_store_is_local(settings.store))
        return fail("serve needs a local store (a directory), not %s",
                    evb_store_location(settings.store));
    if (tls_load_certificate() || handles_start() || take_over_deadlines() || loop_open())
        return STATUS_ERROR;
    warn_of_mirror();
    space_refresh();
    enum status status = listeners_open();
    if (!status)
        status = upkeep_start();
    if (!status) {
        status = loop_run();
        upkeep_stop();
    }
    listeners_close();
    return worse(status, sync_and_close());
}

int main(int argc, char **argv)
{
    commands = command_table;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
#ifdef M_ARENA_MAX /* or each thread that leads would keep the memory of all open filters */
    (void)mallopt(M_ARENA_MAX, 1);
#endif
    const char **lists = calloc(2 * (size_t)argc + 1, sizeof *lists);
    if (!lists)
        return fail("out of memory");
    struct request request = {.operands = lists, .keys = lists + argc};
    enum status status = parse_arguments(argc, argv, &request);
    if (!status)
        status = settings_read(&request);
    if (!status)
        status = status_of(evb_store_open(
            request.location, settings.read_only ? EVB_OPEN_READ_ONLY : 0, &settings.store));
    if (!status)
        status = serve();
    evb_store_close(settings.store);
    free((void *)lists);
    return (int)status;
}
