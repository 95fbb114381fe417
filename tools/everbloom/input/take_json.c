/* Records that are lines of JSON. */
#include "input/split.h"

void start_json(struct reader *reader)
{
    const char *problem = "out of memory";
    if (!(reader->formats = load_formats(&problem)) ||
        !(reader->json = reader->formats->json_open(reader->format.paths, reader->format.parts)))
        refuse(reader, "cannot read JSON: %s", problem);
}

bool take_json(struct reader *reader, struct batch *batch, struct line line)
{
    evb_key parts[MAX_PARTS];
    const char *problem = reader->formats->json_find(reader->json, line.text, parts);
    if (problem == reader->formats->no_memory) {
        refuse(reader, "%s", problem);
        return false;
    }
    if (problem) {
        bool opens = is_one_of(end_of(line.text)[-1], "[{,");
        refuse_record(reader, "%s%s", problem,
                      opens ? "; each record must be one line, as 'jq -c .' prints an object and "
                              "'jq -c .[]' the members of an array"
                            : "");
        return false;
    }
    for (size_t i = 0; i < reader->format.parts; i++)
        if (!parts[i].data) {
            skip_keyless(reader, line.text);
            return true;
        }
    return append_parts(reader, batch, parts, line.record);
}
