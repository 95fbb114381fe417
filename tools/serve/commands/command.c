#include "commands/command.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/units.h"
#include "filters/space.h"
#include "settings.h"

static bool starts_number(const struct name *text)
{
    return text->text[0] && !isspace((unsigned char)text->text[0]);
}

bool read_integer(evb_key word, int64_t *number)
{
    struct name text = name_of(word);
    char *end = NULL;
    errno = 0;
    *number = strtoll(text.text, &end, 10);
    return starts_number(&text) && !*end && !errno;
}

bool read_real(evb_key word, double *number)
{
    struct name text = name_of(word);
    char *end = NULL;
    *number = strtod(text.text, &end);
    return starts_number(&text) && !*end && !isnan(*number);
}

void refuse_count(struct replies *out, const char *command)
{
    put_error(out, "ERR wrong number of arguments for '%s' command", command);
}

void refuse_unknown(struct replies *out, struct words_in words)
{
    char shown[300] = "";
    for (size_t i = 1, length = 0; i < words.count && length < 128; i++)
        length +=
            (size_t)snprintf(shown + length, sizeof shown - length, "'%.*s' ", SHOWN(words.at[i]));
    put_error(out, "ERR unknown command '%.*s', with args beginning with: %s", SHOWN(words.at[0]),
              shown);
}

void refuse_subcommand(struct replies *out, struct words_in words)
{
    put_error(out, "ERR unknown subcommand '%.*s', or a wrong number of arguments for it",
              SHOWN(words.at[1]));
}

void refuse_syntax(struct replies *out)
{
    put_error(out, "ERR syntax error");
}

void refuse_integer(struct replies *out)
{
    put_error(out, "ERR value is not an integer or out of range");
}

void refuse_name(struct replies *out)
{
    put_error(out, "ERR a filter's name must have 1 to %d bytes, and no control characters",
              EVB_MAX_NAME);
}

void refuse_kind(struct replies *out)
{
    put_error(out, "WRONGTYPE Operation against a key holding the wrong kind of value");
}

void put_failure(struct replies *out, int code)
{
    out->timed_out |= code == EVB_TIMEOUT;
    if (code == EVB_NOT_FOUND)
        put_error(out, "ERR not found");
    else if (code == EVB_EXISTS)
        put_error(out, "ERR item exists");
    else if (code == EVB_FULL)
        put_error(out, "ERR non scaling filter is full");
    else if (code == OVER_MAX_SIZE)
        put_error(out, "OOM command not allowed, as the store would pass --max-size, which is %s",
                  readable_bytes(settings.options.max_size).text);
    else if (code == OVER_MAX_FILTER)
        put_error(out, "ERR Insufficient memory to grow filter: --max-filter is %s",
                  readable_bytes(settings.options.max_filter).text);
    else
        put_error(out, "ERR %s", code == EVB_NO_MEMORY ? evb_strerror(code) : evb_last_error());
}

void put_ok_or_failure(struct replies *out, int code)
{
    if (code)
        put_failure(out, code);
    else
        put_status(out, "OK");
}
