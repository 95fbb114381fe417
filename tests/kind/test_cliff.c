/* The sizes that filters choose for themselves: under the writeback cliff, and modest in a burst.
 */
#include <math.h>

#include "base/sys.h"
#include "kind/params.h"
#include "support/support.h"

/* ---- The policies alone, at sizes that no test could write ---- */

struct simulation {
    struct shape_list list;
    struct step_history history;
    uint64_t cliff;
    uint64_t now_ms;
};

static const struct sort {
    const char *name;
    evb_kind kind;
    unsigned ttl_ms;
    unsigned flags;
} SORTS[] = {{"growing", EVB_GROWING, 0, 0},
             {"fast growing", EVB_GROWING, 0, EVB_FAST},
             {"automatic", EVB_EXPIRING, DAY_MS, EVB_AUTO_CAPACITY},
             {"dynamic", EVB_DYNAMIC, 0, 0},
             {"dynamic with a TTL", EVB_DYNAMIC, DAY_MS, 0},
             {"static", EVB_STATIC, 0, 0}};

static const struct sort *const AUTOMATIC = &SORTS[2];

static evb_options options_of(const struct sort *sort)
{
    evb_options options = sized(sort->kind, 0, 1e-4);
    options.ttl_ms = sort->ttl_ms;
    options.flags = sort->flags;
    return options;
}

static void begin(struct simulation *run, evb_options options, uint64_t cliff)
{
    *run = (struct simulation){.cliff = cliff, .now_ms = 1700000000000};
    struct shape_list *list = &run->list;
    OK(params_from_options(&options, EVB_AUTO, &list->params));
    list->kind = kind_of(&list->params);
    list->shapes[list->count++] = plan_first_shape(&list->params, run->now_ms);
    for (unsigned i = 0; i < MAX_SEGMENTS; i++)
        run->history.last_ends[i] = UINT64_MAX / 2;
    list->history = &run->history;
}

/* The linker's --wrap gives each real filter this limit, whatever the machine and its disk. */
static uint64_t segment_limit;
static bool on_tmpfs;
uint64_t real_bytes(const struct shape_list *, uint64_t) __asm__("__real_bytes_under_cliff");
uint64_t test_bytes(const struct shape_list *, uint64_t) __asm__("__wrap_bytes_under_cliff");
bool test_in_memory(const struct file *) __asm__("__wrap_sys_in_memory");

uint64_t test_bytes(const struct shape_list *list, uint64_t cliff_bytes)
{
    (void)list, (void)cliff_bytes;
    return segment_limit;
}

bool test_in_memory(const struct file *file)
{
    (void)file;
    return on_tmpfs;
}

/* Returns its bytes. */
static uint64_t append(struct simulation *run)
{
    struct shape_list *list = &run->list;
    struct shape shape;
    unsigned ending = 0;
    list->most_bytes = run->cliff ? real_bytes(list, run->cliff) : 0;
    OK(plan_next_segment(list, run->now_ms, &shape, &ending));
    list->count -= ending;
    memmove(list->shapes, list->shapes + ending, list->count * sizeof *list->shapes);
    memmove(list->loads, list->loads + ending, list->count * sizeof *list->loads);
    list->loads[list->count] = 0;
    list->shapes[list->count++] = shape;
    return file_bytes(&shape.geometry);
}

static double keys_in(const struct shape_list *list)
{
    double keys = 0;
    for (unsigned i = 0; i < list->count; i++)
        keys += (double)list->loads[i];
    return keys;
}

static double bytes_in(const struct shape_list *list)
{
    double bytes = 0;
    for (unsigned i = 0; i < list->count; i++)
        bytes += (double)file_bytes(&list->shapes[i].geometry);
    return bytes;
}

static bool is_huge(const struct shape_list *list)
{
    return kind_is_dynamic(list->kind) ? bytes_in(list) >= 4e12 : keys_in(list) >= 1e12;
}

/* Slots fill to about a quarter over their room. */
static void fill_newest(struct shape_list *list)
{
    uint64_t room = list->shapes[list->count - 1].room;
    list->loads[list->count - 1] = kind_is_dynamic(list->kind) ? room + room / 4 + 1 : room;
}

START_TEST(segments_stay_under_the_cliff_up_to_a_third_of_memory_and_the_filter_can_get_huge)
{
    for (uint64_t memory = UINT64_C(1) << 32; memory <= UINT64_C(1) << 41; memory *= 3) {
        struct simulation run;
        struct shape_list *list = &run.list;
        begin(&run, options_of(&SORTS[_i]), memory / 40 * 3);
        for (fill_newest(list); !is_huge(list); fill_newest(list)) {
            REQUIRE(list->count < MAX_SEGMENTS, "%s in %" PRIu64 " is full at %g keys",
                    SORTS[_i].name, memory, keys_in(list));
            bool held = bytes_in(list) < (double)memory / 3;
            REQUIRE(append(&run) <= run.cliff || !held, "%s in %" PRIu64 ": segment %u, after %g",
                    SORTS[_i].name, memory, list->count, bytes_in(list));
            REQUIRE(list->kind != &growing_kind ||
                        bytes_in(list) <= fmax(256e6, 7.01 * keys_in(list)),
                    "%g bytes for %g keys", bytes_in(list), keys_in(list));
        }
    }
}
END_TEST

START_TEST(a_tiny_cliff_does_not_use_up_the_segments)
{
    for (uint64_t cliff = 4096; cliff < 200000000; cliff *= 4) {
        struct simulation run;
        begin(&run, options_of(&SORTS[_i]), cliff);
        for (fill_newest(&run.list); !is_huge(&run.list); fill_newest(&run.list)) {
            REQUIRE(run.list.count < MAX_SEGMENTS, "%s under %" PRIu64 " is full at %g keys",
                    SORTS[_i].name, cliff, keys_in(&run.list));
            (void)append(&run);
        }
    }
}
END_TEST

START_TEST(a_given_capacity_is_kept_past_the_cliff)
{
    struct simulation run;
    evb_options options = options_of(&SORTS[4]);
    options.capacity = 1000000000;
    begin(&run, options, 1000000000);
    run.now_ms += UINT64_C(200) * DAY_MS; /* its deadlines no longer fit */
    (void)append(&run);
    ck_assert_uint_ge(run.list.shapes[run.list.count - 1].room, options.capacity);
}
END_TEST

static void require_modest(const struct shape_list *list)
{
    REQUIRE(bytes_in(list) <= fmax(32e6, 16 * keys_in(list)), "%g bytes for %g keys in %u segments",
            bytes_in(list), keys_in(list), list->count);
}

/* Adds keys at this moment. */
static void pour(struct simulation *run, uint64_t keys,
                 void (*after_each)(const struct shape_list *))
{
    struct shape_list *list = &run->list;
    for (unsigned i = 0; i < list->count; i++)
        list->loads[i] *= segment_unexpired(list, i, run->now_ms);
    while (keys) {
        uint64_t left = list->shapes[list->count - 1].room - list->loads[list->count - 1];
        if (!left || step_is_over(list, run->now_ms)) {
            (void)append(run);
            if (after_each)
                after_each(list);
            continue;
        }
        list->loads[list->count - 1] += keys < left ? keys : left;
        keys -= keys < left ? keys : left;
    }
}

/* A trickle follows, for as long as the burst's keys live. */
START_TEST(a_burst_takes_16_bytes_a_key_at_most)
{
    uint64_t random = 1;
    for (uint64_t keys = 100000; keys < 100000000000; keys += keys / 3) {
        struct simulation run;
        evb_options options = options_of(AUTOMATIC);
        options.capacity = random_below(&random, 2) ? 0 : 1 + random_below(&random, 3000000);
        begin(&run, options, 0);
        pour(&run, keys, require_modest);
        for (int step = 0; step < 4; step++) {
            run.now_ms += DAY_MS / 4;
            pour(&run, 1, require_modest);
        }
    }
}
END_TEST

START_TEST(no_flow_uses_up_the_segments_of_an_automatic_capacity)
{
    uint64_t random = 1;
    for (int round = 0; round < 6; round++) {
        struct simulation run;
        begin(&run, options_of(AUTOMATIC), round % 2 ? 1800000000 : 0);
        for (int burst = 0; burst < 40; burst++) {
            run.now_ms += random_below(&random, DAY_MS / 2);
            pour(&run, (uint64_t)pow(10, (double)random_below(&random, 100) / 10), NULL);
        }
    }
}
END_TEST

/* ---- Real filters ---- */

enum {
    LIMIT = 1 << 20,
    KEYS = 1500000
};

static uint64_t largest_file(void)
{
    evb_info *info = NULL;
    uint64_t largest = 0;
    OK(evb_describe(the_filter, 0, &info));
    for (size_t i = 0; i < info->file_count; i++) {
        size_t size = 0;
        free(read_whole_file(info->files[i], &size));
        largest = size > largest ? size : largest;
    }
    evb_info_free(info);
    return largest;
}

/* After the sorts come a fixed filter that is made to grow, and an imported one. */
START_TEST(a_filter_keeps_to_the_limit_only_on_a_disk)
{
    int sort = _i / 2;
    on_tmpfs = _i % 2;
    segment_limit = LIMIT;
    if (sort == LENGTH(SORTS) + 1) {
        OK(import_keys(the_store, "seen", 1e-4, &(evb_key){"a", 1}, 1));
    } else if (sort == LENGTH(SORTS)) {
        OK(evb_close(create_filter(the_store, "seen", sized(EVB_FIXED, 200000, 1e-4))));
        OK(evb_grow(the_store, "seen"));
    } else if (SORTS[sort].kind == EVB_STATIC) {
        OK(build_from(the_store, "seen", options_of(&SORTS[sort]), &(evb_key){"a", 1}, 1));
    } else {
        OK(evb_close(create_filter(the_store, "seen", options_of(&SORTS[sort]))));
    }
    OK(evb_open(the_store, "seen", EVB_OPEN_NO_SYNC, &the_filter));
    add_range(the_filter, 0, KEYS);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS);
    ck_assert_int_eq(largest_file() > LIMIT, on_tmpfs);
    require_error_rate(the_filter, DECIMAL_KEYS, 2e-4, 200000);
    OK(evb_verify(the_store, "seen", NULL, NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cliff");
    TCase *tests = add_case(suite, "policies");
    tcase_add_loop_test(
        tests, segments_stay_under_the_cliff_up_to_a_third_of_memory_and_the_filter_can_get_huge, 0,
        LENGTH(SORTS));
    tcase_add_loop_test(tests, a_tiny_cliff_does_not_use_up_the_segments, 0, LENGTH(SORTS));
    tcase_add_test(tests, a_given_capacity_is_kept_past_the_cliff);
    tcase_add_test(tests, a_burst_takes_16_bytes_a_key_at_most);
    tcase_add_test(tests, no_flow_uses_up_the_segments_of_an_automatic_capacity);
    tcase_add_loop_test(add_store_case(suite, "files"), a_filter_keeps_to_the_limit_only_on_a_disk,
                        0, 2 * (LENGTH(SORTS) + 2));
    return suite;
}
