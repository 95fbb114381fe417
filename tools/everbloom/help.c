/* --help. The bash completion reads commands and options from it, by their indentation. */
#include <stdio.h>
#include <string.h>

#include "commands/commands.h"
#include "options.h"

enum {
    HELP_COLUMNS = 80
};

/* The cursor is at column `indent`. Breaks at spaces, and starts each later line there too. */
static void print_wrapped(const char *text, int indent)
{
    size_t room = (size_t)(HELP_COLUMNS - indent);
    const char *space;
    while (strlen(text) > room && (space = memrchr(text, ' ', room + 1))) {
        printf("%.*s\n%*s", (int)(space - text), text, indent, "");
        text = space + 1;
    }
    printf("%s\n", text);
}

/* A few options mean something of their own to one command, which those listed with them tell. */
static const char *help_for(uint64_t options, enum option_id id)
{
    if (options & SERVING_OPTIONS && id == OPT_STORE)
        return "serve the filters in this directory";
    if (options & ONLY(OPT_FROM) && id == OPT_KEY)
        return "fail unless the old filter has this key (repeatable)";
    return option_specs[id].help;
}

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
        int indent = serves ? 26 : 23;
        printf("%*s", indent - width, "");
        print_wrapped(help_for(options, (enum option_id)id), indent);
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
    printf("\nA store is the place that holds your filters. Without --store, it is the first\n"
           "of $EVERBLOOM_STORE and $XDG_DATA_HOME/everbloom that is set, or else\n"
           "~/.local/share/everbloom.\n\n"
           "The exit status is 0 on success and 2 after an error. It is 1 if check matched\n"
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
    printf("%c%s.\n\n%s", command->summary[0] - 'a' + 'A', command->summary + 1, command->details);
    print_options("Options", (options & ~SIZING_OPTIONS & ~input) | RANGE(OPT_STORE, OPT_HELP));
    print_options(
        options & ONLY(OPT_KIND)
            ? "A new filter (expiring with --ttl, else fixed with --capacity, else growing)"
            : "The new filter",
        options & SIZING_OPTIONS);
    print_options("Input (from FILE or standard input; by default each trimmed line is a key)",
                  input);
}
