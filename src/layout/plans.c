/* Planning takes up to milliseconds, and most programs repeat a few plans, so these are kept. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/checksum.h"
#include "layout/layout.h"

enum {
    REMEMBERED = 256,
    WAYS = 4,
    CAPACITY_GOAL = FASTEST + 1
};

/* Without padding, as its bytes are hashed and compared. */
struct question {
    struct geometry geometry; /* for a plan, only its layout */
    double keys;
    double error_rate;
    uint64_t goal;
};

/* Nobody waits for one that is in use, so neither a stopped thread nor a fork can hold it up. */
static struct {
    atomic_bool in_use;
    struct question question;
    struct geometry answer;
} memory[REMEMBERED];
static atomic_uint replaced;

static size_t place_of(const struct question *question, unsigned way)
{
    return (checksum(question, sizeof *question) + way) % REMEMBERED;
}

static bool recall(const struct question *question, struct geometry *answer)
{
    bool found = false;
    for (unsigned way = 0; !found && way < WAYS; way++) {
        size_t place = place_of(question, way);
        if (atomic_exchange(&memory[place].in_use, true))
            continue;
        /* The same bytes are what is meant. NOLINTNEXTLINE(*-memory-comparison,cert-*) */
        found = memcmp(&memory[place].question, question, sizeof *question) == 0;
        *answer = memory[place].answer;
        memory[place].in_use = false;
    }
    return found;
}

static struct geometry remember(const struct question *question, struct geometry answer)
{
    size_t place = place_of(question, replaced++ % WAYS);
    if (!atomic_exchange(&memory[place].in_use, true)) {
        memory[place].question = *question;
        memory[place].answer = answer;
        memory[place].in_use = false;
    }
    return answer;
}

static struct geometry work_out(const struct layout *layout, double keys, double error_rate,
                                enum goal goal)
{
    /* What fewer lines may cost, as multiples of a classic Bloom filter's size. */
    static const double ALLOWANCE[] = {[SMALLEST] = 0, [BALANCED] = 1.1, [FASTEST] = 1.35};
    double classic_pages =
        -keys * log(error_rate) / (M_LN2 * M_LN2) * layout->cell_bits / (PAGE_BYTES * 8);
    double most_pages = ALLOWANCE[goal] * classic_pages;
    struct geometry geometry = layout->plan(layout, keys, error_rate, most_pages);
    if (goal != FASTEST || !layout->faster)
        return geometry;
    /* On equal lines the usual layout wins, by its fewer atomic writes, unless it is far larger. */
    struct geometry faster = layout->faster->plan(layout->faster, keys, error_rate, most_pages);
    bool gains =
        faster.lines < geometry.lines || (double)faster.pages * 1.1 < (double)geometry.pages;
    /* Any small filter has some room to spare, and ends on a whole page. */
    return gains && (double)faster.pages <= most_pages * (1 + 3 / sqrt(keys)) + 1 ? faster
                                                                                  : geometry;
}

struct geometry plan_layout(const struct layout *layout, double keys, double error_rate,
                            enum goal goal)
{
    struct question question = {{.layout = layout->id}, keys, error_rate, goal};
    struct geometry answer;
    return recall(&question, &answer)
               ? answer
               : remember(&question, work_out(layout, keys, error_rate, goal));
}

uint64_t planned_capacity(const struct geometry *geometry, double error_rate)
{
    struct question question = {*geometry, 0, error_rate, CAPACITY_GOAL};
    struct geometry answer; /* with the keys for its pages */
    if (recall(&question, &answer))
        return answer.pages;
    struct table table;
    table_init(&table, geometry, NULL);
    answer = (struct geometry){.pages = table.layout->capacity(&table, error_rate)};
    return remember(&question, answer).pages;
}
