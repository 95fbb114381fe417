/* A batch that can get no next segment, while others change the filter between its writes. */
#include <sys/resource.h>

#include "local/keys/probing.h"
#include "support/support.h"

enum {
    BATCH = 1000,
    FEW = 10
};

static void (*after_write)(bool overdraws);

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
__typeof__(segment_add) __real_segment_add, __wrap_segment_add;

struct added __wrap_segment_add(struct segment *segment, struct key_batch *batch, bool overdraws,
                                unsigned char *outcomes)
{
    struct added added = __real_segment_add(segment, batch, overdraws, outcomes);
    if (after_write)
        after_write(overdraws);
    return added;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

static void allow_new_segments(bool allowed)
{
    struct rlimit limit;
    SYS(getrlimit(RLIMIT_FSIZE, &limit));
    limit.rlim_cur = allowed ? limit.rlim_max : PAGE;
    SYS(setrlimit(RLIMIT_FSIZE, &limit));
}

static void fill_until(evb_filter *filter, uint64_t first, uint64_t left)
{
    evb_info info = info_of(filter, 0);
    add_range(filter, first, info.room - info.count - left);
}

static void fill_next_segment(int index, void *context)
{
    (void)index, (void)context;
    after_write = NULL;
    evb_filter *filter = open_filter(the_store, "seen");
    add_text(filter, "the first of a new segment");
    fill_until(filter, 2000000, FEW); /* which have their room, and are not counted yet */
    OK(evb_close(filter));
}

static void replace_by_static(int index, void *context)
{
    (void)index, (void)context;
    OK(build_from(the_store, "seen", sized(EVB_STATIC, 0, 1e-9), &(evb_key){"a", 1}, 1));
}

static bool swaps;

static void interfere(bool overdraws)
{
    static int writes;
    if (!writes++) {
        run_workers(1, fill_next_segment, NULL);
        allow_new_segments(false);
    } else if (overdraws) {
        after_write = NULL;
        allow_new_segments(true);
        run_workers(swaps, replace_by_static, NULL);
    }
}

/* A few keys fit, and must then compete in a full segment. A static one has no room to overdraw. */
START_TEST(the_failure_is_told_and_so_are_the_winners)
{
    create_the_filter(EVB_GROWING, 1000, 1e-9);
    fill_until(the_filter, 1000000, FEW);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    bool is_new[BATCH];
    swaps = _i;
    after_write = interfere;
    int code = evb_add_many(the_filter, keys, BATCH, is_new);
    FAILS(code, EVB_NO_SPACE, "cannot make room");
    ck_assert(!after_write && count_true(is_new, BATCH) == (swaps ? 0 : FEW));
    for (size_t i = 0; i < BATCH; i++)
        REQUIRE(is_new[i] == has_number(the_filter, i), "key %zu was told wrongly", i);
    free(keys);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("no room");
    tcase_add_loop_test(add_store_case(suite, "no room"),
                        the_failure_is_told_and_so_are_the_winners, 0, 2);
    return suite;
}
