/* From the arguments to one command, and from its result to the exit status. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"
#include "commands/version.h"
#include "common/stop.h"
#include "options.h"
#include "output/output.h"

/*
 * A closed standard descriptor would be reused for a filter's file, and our output would land in
 * it. Each is taken in the mode that makes using it fail.
 */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) != fd)
            exit(STATUS_ERROR);
}

static void take_operands(struct request *request, size_t count)
{
    request->operands += count;
    request->operand_count -= count;
}

static bool first_word_is(const struct command *command, const char *word)
{
    size_t length = strcspn(command->name, " ");
    return strlen(word) == length && strncmp(command->name, word, length) == 0;
}

/* Takes the command's words off the operands. */
static const struct command *find_command(struct request *request)
{
    for (const struct command *command = commands; command->name; command++) {
        const char *space = strchr(command->name, ' ');
        if (!first_word_is(command, request->operands[0]) ||
            (space && (request->operand_count < 2 || strcmp(space + 1, request->operands[1]) != 0)))
            continue;
        take_operands(request, space ? 2 : 1);
        return command;
    }
    return NULL;
}

/* The first operand is no command, though it may start some, as "allow" does. */
static enum status answer_unknown(const struct request *request)
{
    const char *word = request->operands[0];
    size_t started = 0;
    for (const struct command *command = commands; command->name; command++) {
        if (!first_word_is(command, word))
            continue;
        if (!given(request, OPT_HELP)) {
            say("usage: everbloom %s %s", command->name, command->operands);
        } else {
            printf("%s", started ? "\n" : "");
            print_command_help(command);
        }
        started++;
    }
    if (!started)
        return fail("unknown command '%s'; see 'everbloom --help'", word);
    return given(request, OPT_HELP) ? STATUS_OK : STATUS_ERROR;
}

/* `dedup --create urls.txt` would make a filter of that name, and wait for standard input. */
static void warn_of_missing_name(const struct request *request)
{
    const char *name = request->operands[0];
    if (request->operand_count == 1 && !request->key_count && strchr(name, '.') &&
        access(name, F_OK) == 0)
        say("warning: '%s' is taken as the filter's name, and the keys come from standard input; "
            "to read that file, put a filter's name before it",
            name);
}

static enum status run(const struct command *command, struct request *request)
{
    if (check_options(request, command->name, command->options))
        return STATUS_ERROR;
    if (request->operand_count < command->min_operands)
        return fail("an operand is missing; usage: everbloom %s %s", command->name,
                    command->operands);
    if (request->operand_count > command->max_operands)
        return fail("unexpected operand '%s'; see 'everbloom %s --help'",
                    request->operands[command->max_operands], command->name);
    if (command->options & ONLY(OPT_FIELD))
        warn_of_missing_name(request);
    unsigned flags = command->store_use == READS_STORE ? EVB_OPEN_READ_ONLY : 0;
    if (command->store_use != NO_STORE &&
        status_of(evb_store_open(request->location, flags, &request->store)))
        return STATUS_ERROR;
    struct version_watch watch = {0};
    if (command->store_use == UPGRADES_STORE)
        watch = watch_version(request->store, request->operand_count ? request->operands[0] : NULL);
    enum status status = command->run(request);
    warn_if_version_rose(&watch);
    evb_store_close(request->store);
    return status;
}

static enum status dispatch(struct request *request)
{
    if (given(request, OPT_VERSION)) {
        printf("everbloom %s\n", evb_version());
        return STATUS_OK;
    }
    if (request->operand_count && strcmp(request->operands[0], "help") == 0) {
        request->given |= ONLY(OPT_HELP);
        take_operands(request, 1);
    }
    if (!request->operand_count) {
        if (!given(request, OPT_HELP))
            return fail("usage: everbloom [--store DIR] COMMAND ...; see 'everbloom --help'");
        print_overview();
        return STATUS_OK;
    }
    const struct command *command = find_command(request);
    if (!command)
        return answer_unknown(request);
    if (!given(request, OPT_HELP))
        return run(command, request);
    print_command_help(command);
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    /* A failed write must come back as an error, so that we still sync and can say what it cost. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    const char **lists = calloc(2 * (size_t)argc + 1, sizeof *lists);
    if (!lists)
        return fail("out of memory");
    struct request request = {.operands = lists, .keys = lists + argc};
    enum status status = parse_arguments(argc, argv, &request);
    if (!status)
        status = dispatch(&request);
    status = worse(status, flush_output());
    free((void *)lists);
    if (status != STATUS_ERROR)
        stop_raise();
    return (int)status;
}
