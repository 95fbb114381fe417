/* Recognises ids that were saved as 17.0, as spreadsheets and pandas do. It only leads to a
 * message. */
#include "input/split.h"

static const char *skip_run(const char *at, const char *end, char lowest, char highest)
{
    while (at < end && *at >= lowest && *at <= highest)
        at++;
    return at;
}

static void watch_part(struct number_forms *forms, evb_key part, uint64_t line, bool is_cell)
{
    const char *end = end_of(part);
    const char *digits = (const char *)part.data + starts_with(part, "-");
    const char *point = skip_run(digits, end, '0', '9');
    if (point == end)
        return;
    /* 17,0 is how much of the world writes it, but 1,000 is a thousand. */
    bool has_point = *point == '.' || (*point == ',' && is_cell && end - point <= 3);
    if (point == digits || !has_point || point + 1 == end ||
        skip_run(point + 1, end, '0', '9') < end) {
        forms->words += line > 1; /* not a heading */
    } else if (skip_run(point + 1, end, '0', '0') < end) {
        forms->has_fraction = true;
    } else {
        if (!forms->padded.count)
            (void)snprintf(forms->example, sizeof forms->example, "%.*s", (int)part.size,
                           (const char *)part.data);
        tally_line(&forms->padded, line);
    }
}

void watch_numbers(struct reader *reader, const evb_key *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parts[i].size)
            watch_part(&reader->findings.numbers[i], parts[i], reader->line,
                       is_table(&reader->format) || reader->format.delimiter);
}
