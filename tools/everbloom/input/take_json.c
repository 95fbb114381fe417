/*
 * Records that are lines of JSON. Several threads may parse a stretch of lines beforehand. They
 * only note the keys of lines that are in order, so every message and count comes from one place.
 */
#include "common/crew.h"
#include "input/split.h"

enum {
    LEAST_SHARE_BYTES = 8 << 10,
    LINES_A_LOOK = 16, /* for a thread that is free; without one, notes are wasted work */
    NOT_NOTED = -1
};

/* A line's note is where the line is in its stretch: the size of its key, and then the key. */
struct json_notes {
    const struct reader *reader;
    const char *start; /* of the stretch; NULL if there is none */
    size_t size;
    unsigned shares;
    struct json_finder *finders[MAX_SHARES];
    char bytes[READ_BYTES];
};

void start_json(struct reader *reader)
{
    const char *problem = "out of memory";
    if (!(reader->formats = load_formats(&problem)) ||
        !(reader->json = reader->formats->json_open(reader->format.paths, reader->format.parts)))
        refuse(reader, "cannot read JSON: %s", problem);
    else if (crew_size() > 1 && (reader->notes = calloc(1, sizeof *reader->notes)))
        reader->notes->reader = reader;
}

void end_json(struct reader *reader)
{
    for (size_t i = 0; reader->notes && i < MAX_SHARES; i++)
        if (reader->notes->finders[i])
            reader->formats->json_close(reader->notes->finders[i]);
    free(reader->notes);
    reader->formats->json_close(reader->json);
}

void forget_json_notes(struct reader *reader)
{
    if (reader->notes)
        reader->notes->start = NULL;
}

/* Returns the key's size, or NOT_NOTED. */
static int32_t write_key(const struct reader *reader, struct json_finder *finder, evb_key text,
                         char *key, size_t room)
{
    evb_key parts[MAX_PARTS];
    if (!finder || !text.size || reader->formats->json_find(finder, text, parts))
        return NOT_NOTED;
    size_t count = reader->format.parts;
    for (size_t i = 0; i < count; i++)
        if (!parts[i].data)
            return NOT_NOTED;
    size_t size = 0;
    bool fits = room >= count - 1 && join_parts(parts, count, room - (count - 1), key, &size);
    return fits ? (int32_t)size : NOT_NOTED;
}

/* For the lines that start in this share of the stretch, which ends with a line. */
static void note_keys(void *context, unsigned share)
{
    struct json_notes *notes = context;
    const struct reader *reader = notes->reader;
    struct json_finder **finder = &notes->finders[share];
    if (!*finder)
        *finder = reader->formats->json_open(reader->format.paths, reader->format.parts);
    const char *end = notes->start + notes->size;
    const char *at = notes->start + notes->size * share / notes->shares;
    const char *next_share = notes->start + notes->size * (share + 1) / notes->shares;
    if (share)
        at = (const char *)memchr(at - 1, '\n', (size_t)(end - at) + 1) + 1;
    for (const char *line_end; at < next_share; at = line_end + 1) {
        line_end = memchr(at, '\n', (size_t)(end - at));
        size_t room = (size_t)(line_end + 1 - at);
        char *note = notes->bytes + (at - notes->start);
        int32_t size = 0;
        if (room < sizeof size)
            continue;
        size = write_key(reader, *finder, trim(after_bom(at, line_end), line_end),
                         note + sizeof size, room - sizeof size);
        memcpy(note, &size, sizeof size);
    }
}

/* From this line on, as far as the batch is likely to have room. */
static void note_stretch(struct reader *reader, const struct batch *batch, struct iovec record)
{
    struct json_notes *notes = reader->notes;
    const char *start = record.iov_base;
    size_t size = (size_t)(reader->rest + reader->text_size - start);
    size_t likely = (BATCH_KEYS - batch->count) * record.iov_len;
    size = size < likely ? size : likely;
    size = size < sizeof notes->bytes ? size : sizeof notes->bytes;
    if (record.iov_len > size || crew_shares(size, LEAST_SHARE_BYTES) == 1 || !crew_has_time())
        return;
    notes->start = start;
    notes->size = (size_t)((const char *)memrchr(start, '\n', size) + 1 - start);
    notes->shares = crew_shares(notes->size, LEAST_SHARE_BYTES);
    crew_share(notes->shares, note_keys, notes);
}

static bool is_in_stretch(const struct json_notes *notes, const char *record)
{
    return notes->start && record >= notes->start && record < notes->start + notes->size;
}

static bool take_noted(struct reader *reader, struct batch *batch, struct iovec record)
{
    const struct json_notes *notes = reader->notes;
    int32_t size = NOT_NOTED;
    if (!notes || reader->line <= WATCHED_LINES || record.iov_len < sizeof size)
        return false;
    if (!is_in_stretch(notes, record.iov_base) && reader->line % LINES_A_LOOK == 0)
        note_stretch(reader, batch, record);
    if (!is_in_stretch(notes, record.iov_base))
        return false;
    const char *note = notes->bytes + ((const char *)record.iov_base - notes->start);
    memcpy(&size, note, sizeof size);
    if (size == NOT_NOTED)
        return false;
    char *key = memcpy(batch->cells + batch->cells_used, note + sizeof size, (size_t)size);
    batch->cells_used += (size_t)size;
    batch_append(batch, (evb_key){key, (size_t)size}, record.iov_base, record.iov_len);
    return true;
}

bool take_json(struct reader *reader, struct batch *batch, struct line line)
{
    if (take_noted(reader, batch, line.record))
        return true;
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
