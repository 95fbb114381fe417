#include "commands/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/units.h"

enum {
    QUIET_START_MS = 1000
};

struct progress progress_start(const struct request *request, bool prints, uint64_t input_bytes)
{
    /* The line would overwrite records on the same terminal, or keys as they are typed. */
    bool on_terminal = isatty(STDERR_FILENO) && !(prints && isatty(STDOUT_FILENO)) &&
                       (request->operand_count > 1 || !isatty(STDIN_FILENO));
    return (struct progress){on_terminal, now_ms(), now_ms(), input_bytes, 0};
}

bool progress_tick(struct progress *progress)
{
    uint64_t now = now_ms();
    if (now - progress->ticked_ms < TICK_MS)
        return false;
    progress->ticked_ms = now;
    return true;
}

bool progress_shows(const struct progress *progress)
{
    return progress->on_terminal && now_ms() - progress->started_ms >= QUIET_START_MS;
}

void draw_reading(const struct progress *progress, uint64_t keys)
{
    if (!progress_shows(progress))
        return;
    char share[16] = "";
    if (progress->input_bytes && progress->bytes_read <= progress->input_bytes)
        (void)snprintf(share, sizeof share, " (%d%%)",
                       (int)(100 * progress->bytes_read / progress->input_bytes));
    char line[256];
    (void)snprintf(line, sizeof line, "%s, %s%s, %s/s", counted(keys, "key").text,
                   readable_bytes(progress->bytes_read).text, share,
                   counted(keys * 1000 / (now_ms() - progress->started_ms), "key").text);
    show_progress(line);
}
