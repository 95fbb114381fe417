#include "commands/stats.h"

#include <stdatomic.h>

#include "common/clock.h"

struct traffic traffic;

static struct command_stats all[MAX_COMMANDS];

/* The commands that this thread has run since it read the clock. */
static _Thread_local struct {
    uint64_t began_ns;
    size_t kinds;
    struct share {
        const struct command *command;
        uint64_t calls;
        uint64_t words; /* by which they share the time */
    } shares[MAX_COMMANDS];
} run;

static bool is_on_items(const struct command *command)
{
    return command->flags & (GATHERS | CHANGES_KEYS);
}

const struct command_stats *stats_of(const struct command *command)
{
    return &all[command - commands];
}

void stats_flush(void)
{
    if (!run.kinds)
        return;
    uint64_t ns = clock_ns(CLOCK_MONOTONIC) - run.began_ns;
    uint64_t words = 0;
    for (size_t i = 0; i < run.kinds; i++)
        words += run.shares[i].words;
    for (const struct share *share = run.shares; share < run.shares + run.kinds; share++) {
        struct command_stats *stats = &all[share->command - commands];
        stats->calls += share->calls;
        stats->ns += (uint64_t)((double)ns * (double)share->words / (double)words);
    }
    run.kinds = 0;
    run.shares->command = NULL;
}

static __attribute__((noinline)) struct share *share_for(const struct command *command)
{
    if (run.kinds && !(is_on_items(command) && is_on_items(run.shares->command)))
        stats_flush();
    if (!run.kinds)
        run.began_ns = clock_ns(CLOCK_MONOTONIC);
    struct share *share = run.shares;
    while (share < run.shares + run.kinds && share->command != command)
        share++;
    if (share == run.shares + run.kinds)
        run.shares[run.kinds++] = (struct share){.command = command};
    return share;
}

/* Most pipelines repeat one command. */
void stats_begin(const struct command *command, size_t words)
{
    struct share *share = run.shares->command == command ? run.shares : share_for(command);
    share->calls++;
    share->words += words;
}

void stats_end(const struct command *command)
{
    if (!is_on_items(command))
        stats_flush();
}

void stats_note_failure(struct replies *out, const struct command *command)
{
    if (out->has_new_error)
        all[command - commands].failed++;
    out->has_new_error = false;
}

void stats_note_rejection(struct replies *out, const struct command *command)
{
    if (command)
        all[command - commands].rejected++;
    out->has_new_error = false;
}
