/* The table of commands, and the function behind each. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "input/request.h"

enum store_use {
    NO_STORE,
    READS_STORE,
    WRITES_STORE,
    UPGRADES_STORE /* writes, and may raise its format version; open_filter() covers --create */
};

/* Gets the operands that follow the command's name, already counted. */
typedef enum status command_fn(const struct request *request);

struct command {
    const char *name; /* one word or two; NULL ends the table */
    const char *operands;
    size_t min_operands;
    size_t max_operands;
    uint64_t options;
    enum store_use store_use;
    command_fn *run;
    const char *summary;
    const char *details;
};

extern const struct command commands[];

/* ../help.c: --help, for the tool and for one command. */
void print_overview(void);
void print_command_help(const struct command *command);

/* keys.c */
command_fn run_add, run_check, run_dedup, run_remove;

/* count.c */
command_fn run_count;

/* allow.c */
command_fn run_allow_add, run_allow_remove, run_allow_list;

/* build.c */
command_fn run_build;

/* info.c */
command_fn run_plan, run_info;

/* list.c */
command_fn run_list, run_metrics;

/* admin.c */
command_fn run_create, run_drop, run_clear, run_grow, run_rename, run_verify, run_repair;

/* sync.c */
command_fn run_sync;

/* serve.c */
command_fn run_serve;

/* copy.c */
command_fn run_merge, run_export, run_mirror;

/* import.c */
command_fn run_import;

#endif
