#include "commands/pattern.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* What one byte of a name may be. A step for the name's NUL is the last. */
struct step {
    bool after_star;
    bool takes[UCHAR_MAX + 1];
};

struct pattern {
    size_t count;
    struct step steps[];
};

/* Its ends may come in either order. They compare as `char`, as they do in Redis. */
static void take_range(struct step *step, char one, char other)
{
    for (int byte = CHAR_MIN; byte <= CHAR_MAX; byte++)
        step->takes[(unsigned char)byte] |=
            (one <= byte && byte <= other) || (other <= byte && byte <= one);
}

static const char *read_byte(struct step *step, const char *at, const char *end)
{
    at += *at == '\\' && end - at > 1;
    step->takes[(unsigned char)*at] = true;
    return at + 1;
}

/* From after its bracket. The pattern's end closes it too. */
static const char *read_set(struct step *step, const char *at, const char *end)
{
    bool negated = at < end && *at == '^';
    for (at += negated; at < end && *at != ']';) {
        if (*at != '\\' && end - at > 2 && at[1] == '-') {
            take_range(step, at[0], at[2]);
            at += 3;
        } else {
            at = read_byte(step, at, end);
        }
    }
    for (size_t byte = 0; negated && byte <= UCHAR_MAX; byte++)
        step->takes[byte] = !step->takes[byte];
    return at < end ? at + 1 : end;
}

struct pattern *pattern_compile(evb_key text)
{
    struct pattern *pattern = calloc(1, sizeof *pattern + (text.size + 1) * sizeof(struct step));
    if (!pattern)
        return NULL;
    const char *at = text.data;
    for (const char *end = at + text.size; at < end;) {
        struct step *step = &pattern->steps[pattern->count];
        if (*at == '*') {
            step->after_star = true;
            at++;
            continue;
        }
        if (*at == '?')
            memset(step->takes, true, sizeof step->takes);
        at = *at == '[' ? read_set(step, at + 1, end) : read_byte(step, at, end);
        step->takes[0] = false;
        pattern->count++;
    }
    pattern->steps[pattern->count++].takes[0] = true;
    return pattern;
}

/* Only the latest star ever needs to take more, so the time is at most the name's length squared.
 */
bool pattern_matches(const struct pattern *pattern, const char *name)
{
    const char *star_end = NULL;
    size_t after_star = 0;
    for (size_t i = 0; i < pattern->count;) {
        if (pattern->steps[i].after_star) {
            star_end = name;
            after_star = i;
        }
        if (pattern->steps[i].takes[(unsigned char)*name]) {
            name++;
            i++;
        } else if (star_end && *star_end) {
            name = star_end + 1;
            i = after_star;
        } else {
            return false;
        }
    }
    return true;
}
