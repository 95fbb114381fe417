/* Finding a command by its name. */
#include "commands/table.h"

const struct command *commands;

const struct command *find_command(evb_key word)
{
    for (const struct command *command = commands; command->name; command++)
        if (command->name_size == word.size && !strncasecmp(command->name, word.data, word.size))
            return command;
    return NULL;
}
