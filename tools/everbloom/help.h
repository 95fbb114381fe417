/* --help, for the tool and for one command. */
#ifndef HELP_H
#define HELP_H

#include "commands/commands.h"

void print_overview(void);
void print_command_help(const struct command *command);

#endif
