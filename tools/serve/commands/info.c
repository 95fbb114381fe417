/* INFO, under Redis's names. A figure that means nothing here, or is not known, is left out. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "commands/stats.h"
#include "common/clock.h"
#include "filters/lifetime.h"
#include "filters/space.h"
#include "filters/syncs.h"
#include "settings.h"

struct report {
    struct buffer text;
    bool asked_store;
    bool has_totals;
    evb_totals totals;
};

static void add_number(struct report *report, const char *field, uint64_t number)
{
    buffer_print(&report->text, "%s:%" PRIu64 "\r\n", field, number);
}

static void add_text(struct report *report, const char *field, const char *text)
{
    buffer_print(&report->text, "%s:%s\r\n", field, text);
}

static void add_size(struct report *report, const char *field, uint64_t bytes)
{
    const char *unit = "BKMGTPE";
    double size = (double)bytes;
    for (; size >= 1024; unit++)
        size /= 1024;
    add_number(report, field, bytes);
    buffer_print(&report->text, "%s_human:%.*f%c\r\n", field, *unit == 'B' ? 0 : 2, size, *unit);
}

/* NULL if the catalog cannot be read. */
static const evb_totals *totals_of(struct report *report)
{
    if (!report->asked_store)
        report->has_totals = !space_totals(&report->totals);
    report->asked_store = true;
    return report->has_totals ? &report->totals : NULL;
}

static void add_server(struct report *report)
{
    struct utsname system;
    uint64_t seconds = (now_ms() - settings.started_ms) / 1000;
    add_text(report, "redis_version", REDIS_VERSION);
    add_text(report, "everbloom_version", evb_version());
    add_text(report, "redis_mode", "standalone");
    if (uname(&system) == 0)
        buffer_print(&report->text, "os:%s %s %s\r\n", system.sysname, system.release,
                     system.machine);
    add_number(report, "arch_bits", sizeof(void *) * 8);
    add_number(report, "process_id", (uint64_t)getpid());
    add_number(report, "tcp_port", settings_port());
    add_number(report, "server_time_usec", clock_ns(CLOCK_REALTIME) / 1000);
    add_number(report, "uptime_in_seconds", seconds);
    add_number(report, "uptime_in_days", seconds / 86400);
}

static void add_clients(struct report *report)
{
    add_number(report, "connected_clients", sessions_open());
    add_number(report, "maxclients", settings.options.max_clients);
    add_number(report, "blocked_clients", 0); /* in commands such as BLPOP */
}

/* 0 if it is hidden. */
static uint64_t resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    if (file)
        (void)fclose(file);
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static void add_memory(struct report *report)
{
    const evb_totals *totals = totals_of(report);
    uint64_t resident = resident_bytes();
    if (totals)
        add_size(report, "used_memory", totals->bytes);
    if (resident)
        add_size(report, "used_memory_rss", resident);
    add_size(report, "maxmemory", settings.options.max_size);
    add_text(report, "maxmemory_policy", "noeviction");
    add_number(report, "catalog_readable", totals != NULL);
}

static void add_persistence(struct report *report)
{
    struct sync_state state = sync_state();
    add_number(report, "loading", 0);
    add_number(report, "rdb_bgsave_in_progress", state.in_background);
    add_number(report, "rdb_last_save_time", state.last_ms / 1000);
    add_text(report, "rdb_last_bgsave_status", state.failed ? "err" : "ok");
    add_number(report, "aof_enabled", 0);
    add_number(report, "aof_rewrite_in_progress", 0);
}

static void add_stats(struct report *report)
{
    uint64_t calls = 0;
    uint64_t errors = 0;
    for (const struct command *command = commands; command->name; command++)
        calls += stats_of(command)->calls;
    for (const struct error_count *kind = error_counts; kind->code; kind++)
        errors += kind->count;
    add_number(report, "total_connections_received", sessions_ever());
    add_number(report, "total_commands_processed", calls);
    add_number(report, "total_net_input_bytes", traffic.bytes_in);
    add_number(report, "total_net_output_bytes", traffic.bytes_out);
    add_number(report, "rejected_connections", traffic.rejected_connections);
    add_number(report, "expired_keys", filters_expired());
    add_number(report, "evicted_keys", 0);
    add_number(report, "total_error_replies", errors);
    add_number(report, "open_filters", handles_open());
}

/* Each pass ends with a commit, and nothing else writes a mirror's catalog. */
static void add_age_of_pass(struct report *report)
{
    char path[PATH_MAX + sizeof "/catalog.mdb"];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s/catalog.mdb", evb_store_location(settings.store));
    if (stat(path, &status) != 0)
        return;
    int64_t ms = calendar_ms() - status.st_mtim.tv_sec * 1000 - status.st_mtim.tv_nsec / 1000000;
    add_number(report, "master_last_io_seconds_ago", ms > 0 ? (uint64_t)ms / 1000 : 0);
}

static void add_replication(struct report *report)
{
    bool is_mirror = false;
    add_text(report, "role", settings.read_only ? "slave" : "master");
    add_number(report, "connected_slaves", 0);
    if (settings.read_only)
        add_number(report, "slave_read_only", 1);
    if (!evb_store_is_mirror(settings.store, &is_mirror))
        add_number(report, "store_is_mirror", is_mirror);
    if (settings.read_only && is_mirror)
        add_age_of_pass(report);
}

static void add_seconds(struct report *report, const char *field, struct timeval time)
{
    buffer_print(&report->text, "%s:%ld.%06ld\r\n", field, (long)time.tv_sec, (long)time.tv_usec);
}

static void add_cpu(struct report *report)
{
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_SELF, &usage);
    add_seconds(report, "used_cpu_sys", usage.ru_stime);
    add_seconds(report, "used_cpu_user", usage.ru_utime);
}

static void add_commands(struct report *report)
{
    for (const struct command *command = commands; command->name; command++) {
        const struct command_stats *stats = stats_of(command);
        uint64_t calls = stats->calls;
        uint64_t ns = stats->ns;
        if (calls || stats->rejected)
            buffer_print(&report->text,
                         "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64 ",usec_per_call=%.2f"
                         ",rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64 "\r\n",
                         command->name, calls, ns / 1000,
                         calls ? (double)ns / 1000 / (double)calls : 0, (uint64_t)stats->rejected,
                         (uint64_t)stats->failed);
    }
}

static void add_errors(struct report *report)
{
    for (const struct error_count *kind = error_counts; kind->code; kind++)
        if (kind->count)
            buffer_print(&report->text, "errorstat_%s:count=%" PRIu64 "\r\n", kind->code,
                         (uint64_t)kind->count);
}

static void add_cluster(struct report *report)
{
    add_number(report, "cluster_enabled", 0);
}

static void add_keyspace(struct report *report)
{
    const evb_totals *totals = totals_of(report);
    uint64_t now = (uint64_t)calendar_ms();
    if (totals && totals->filters)
        buffer_print(&report->text,
                     "db0:keys=%" PRIu64 ",expires=%" PRIu64 ",avg_ttl=%" PRIu64 "\r\n",
                     totals->filters, totals->deadlines,
                     totals->mean_deadline_ms > now ? totals->mean_deadline_ms - now : 0);
}

static const struct section {
    const char *title;
    void (*add)(struct report *report);
    bool by_default;
} sections[] = {
    {"Server", add_server, true},     {"Clients", add_clients, true},
    {"Memory", add_memory, true},     {"Persistence", add_persistence, true},
    {"Stats", add_stats, true},       {"Replication", add_replication, true},
    {"CPU", add_cpu, true},           {"Commandstats", add_commands, false},
    {"Errorstats", add_errors, true}, {"Cluster", add_cluster, true},
    {"Keyspace", add_keyspace, true}, {0},
};

static bool is_wanted(const struct section *section, struct words_in words)
{
    bool wanted = words.count == 1 && section->by_default;
    for (size_t i = 1; !wanted && i < words.count; i++)
        wanted = is_word(words.at[i], section->title) || is_word(words.at[i], "all") ||
                 is_word(words.at[i], "everything") ||
                 (is_word(words.at[i], "default") && section->by_default);
    return wanted;
}

void run_info(struct session *session, struct words_in words)
{
    struct report report = {0};
    for (const struct section *section = sections; section->title; section++) {
        if (is_wanted(section, words)) {
            buffer_print(&report.text, "%s# %s\r\n", report.text.end ? "\r\n" : "", section->title);
            section->add(&report);
        }
    }
    put_and_free(&session->out, &report.text);
}
