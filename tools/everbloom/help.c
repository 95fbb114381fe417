/* --help. The bash completion reads commands and options from it, by their indentation. */
#include <stdio.h>

#include "commands/commands.h"
#include "options.h"

static void print_options(const char *title, uint64_t options)
{
    if (options)
        printf("\n%s:\n", title);
    for (int id = 0; id < OPTION_IDS; id++) {
        const struct option_spec *spec = &option_specs[id];
        if (!(options & ONLY(id)))
            continue;
        int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
        width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
        bool serves = options & SERVING_OPTIONS;
        printf("%*s%s\n", (serves ? 26 : 23) - width, "",
               serves && id == OPT_STORE ? "the store's directory" : spec->help);
    }
}

void print_overview(void)
{
    printf("Usage: everbloom [--store DIR] COMMAND ...\n"
           "Bloom filters in files, shared by any number of processes.\n\n"
           "Commands:\n");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-14s%s\n", command->name, command->summary);
    print_options("Options", GLOBAL_OPTIONS);
    printf("\nThe store is --store, else $EVERBLOOM_STORE, else $XDG_DATA_HOME/everbloom, else\n"
           "~/.local/share/everbloom. Exit status 2 is an error; 1 means that check matched\n"
           "nothing or verify found damage.\n\n"
           "To start:  everbloom dedup --create seen < urls.txt\n"
           "For more:  everbloom COMMAND --help, or man everbloom\n");
}

void print_command_help(const struct command *command)
{
    uint64_t options = command->options;
    uint64_t input = options & ONLY(OPT_FIELD) ? INPUT_OPTIONS : 0;
    printf("Usage: everbloom %s [OPTION...]%s%s\n", command->name, command->operands[0] ? " " : "",
           command->operands);
    printf("%c%s.\n%s", command->summary[0] - 'a' + 'A', command->summary + 1, command->details);
    print_options("Options", (options & ~SIZING_OPTIONS & ~input) | RANGE(OPT_STORE, OPT_HELP));
    print_options(options & ONLY(OPT_KIND)
                      ? "Sizing (fixed with a capacity, expiring with a TTL, else growing)"
                      : "The new filter",
                  options & SIZING_OPTIONS);
    print_options("Input (the files or standard input; by default a key is a trimmed line)", input);
}
