/* evb_divide_keys(): the shares of a batch can be added in any order, or at once. */
#include <ctype.h>
#include <pthread.h>

#include "support/support.h"

enum {
    BATCH = 3000,
    SHARES = 5
};

struct share {
    evb_filter *filter;
    size_t count;
    evb_key keys[BATCH];
    size_t places[BATCH];
    bool is_new[BATCH];
};

static struct share shares[SHARES];

static void *add_share(void *context)
{
    struct share *share = context;
    OK(evb_add_many(share->filter, share->keys, share->count, share->is_new));
    return NULL;
}

/* Returns how many shares had keys. */
static int add_divided(evb_filter *filter, const evb_key *keys, bool at_once, bool *is_new)
{
    uint8_t share_of[BATCH];
    OK(evb_divide_keys(filter, keys, BATCH, SHARES, share_of));
    memset(shares, 0, sizeof shares);
    for (size_t i = 0; i < BATCH; i++) {
        REQUIRE(share_of[i] < SHARES, "share %u", share_of[i]);
        struct share *share = &shares[share_of[i]];
        share->places[share->count] = i;
        share->keys[share->count++] = keys[i];
    }
    pthread_t threads[SHARES];
    for (int i = SHARES; i-- > 0;) {
        shares[i].filter = filter;
        if (at_once)
            REQUIRE(pthread_create(&threads[i], NULL, add_share, &shares[i]) == 0, "no thread");
        else
            add_share(&shares[i]);
    }
    int used = 0;
    for (int i = 0; i < SHARES; i++) {
        if (at_once)
            pthread_join(threads[i], NULL);
        used += shares[i].count > 0;
        for (size_t k = 0; k < shares[i].count; k++)
            is_new[shares[i].places[k]] = shares[i].is_new[k];
    }
    return used;
}

/* A third are repeats, half of them in capitals. */
static evb_key *keys_with_repeats(uint64_t batch, uint64_t *random)
{
    evb_key *keys = make_keys(URL_KEYS, batch * BATCH, BATCH);
    for (size_t i = 1; i < BATCH; i++) {
        if (random_below(random, 3))
            continue;
        char *text = memcpy((void *)keys[i].data, keys[random_below(random, i)].data, keys[i].size);
        if (random_below(random, 2))
            text[0] = (char)toupper(text[0]);
    }
    return keys;
}

/* The error rate is high, so that many answers depend on the keys that came just before. */
static void compare_with_one_call(evb_kind kind, unsigned flags, bool at_once)
{
    evb_options options = sized(kind, 30000, kind == EVB_DYNAMIC ? 1e-9 : 0.2);
    options.flags |= flags;
    options.seed = flags;
    the_filter = create_filter(the_store, "divided", options);
    evb_filter *whole = create_filter(the_store, "whole", options);
    uint64_t random = 1;
    int divided = 0;
    for (uint64_t batch = 0; batch < 40; batch++) {
        evb_key *keys = keys_with_repeats(batch, &random);
        bool expected[BATCH];
        bool is_new[BATCH];
        OK(evb_add_many(whole, keys, BATCH, expected));
        divided += add_divided(the_filter, keys, at_once, is_new) > 1;
        ck_assert_mem_eq(is_new, expected, BATCH);
        free(keys);
    }
    ck_assert_int_gt(divided, 20);
    ck_assert_uint_eq(count_of(the_filter), count_of(whole));
    if (kind != EVB_DYNAMIC)
        require_same_bits(the_filter, whole);
    OK(evb_close(whole));
}

static const evb_kind KINDS[] = {EVB_FIXED, EVB_GROWING, EVB_COUNTING, EVB_EXPIRING, EVB_DYNAMIC};

START_TEST(shares_in_reverse_order_give_the_answers_of_one_call)
{
    compare_with_one_call(KINDS[_i / 2], _i % 2 ? EVB_IGNORE_CASE : 0, false);
}
END_TEST

START_TEST(shares_on_threads_give_the_answers_of_one_call)
{
    compare_with_one_call(KINDS[_i], _i ? 0 : EVB_FAST, true);
}
END_TEST

static bool stays_whole(evb_filter *filter)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    uint8_t share_of[BATCH];
    memset(share_of, 1, sizeof share_of);
    OK(evb_divide_keys(filter, keys, BATCH, 256, share_of));
    free(keys);
    return memcmp(share_of, (uint8_t[BATCH]){0}, BATCH) == 0;
}

START_TEST(a_batch_stays_whole_where_all_its_order_matters)
{
    create_the_filter(_i ? EVB_GROWING : EVB_DYNAMIC, 100000, 1e-4);
    ck_assert(!stays_whole(the_filter));
    evb_filter *strict = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_FAIL_WHEN_FULL, &strict));
    ck_assert(stays_whole(strict));
    OK(evb_close(strict));
    allow_text(the_filter, "a");
    ck_assert(stays_whole(the_filter));
    disallow_text(the_filter, "a");
    ck_assert(!stays_whole(the_filter));
    add_range(the_filter, 0, 99000);
    ck_assert(stays_whole(the_filter));
}
END_TEST

START_TEST(a_failure_leaves_every_key_in_share_0)
{
    create_the_filter(EVB_FIXED, 100000, 1e-4);
    evb_key key = text_key("a");
    uint8_t share = 1;
    FAILS(evb_divide_keys(the_filter, &key, 1, 0, &share), EVB_INVALID, "1 to 256");
    ck_assert_uint_eq(share, 0);
    FAILS(evb_divide_keys(the_filter, &key, 1, 257, &share), EVB_INVALID, "1 to 256");
    FAILS(evb_divide_keys(the_filter, &key, 1, 2, NULL), EVB_INVALID, "NULL");
    FAILS(evb_divide_keys(the_filter, &(evb_key){NULL, 1}, 1, 2, &share), EVB_INVALID, "NULL");
    OK(evb_divide_keys(the_filter, NULL, 0, 2, NULL));
    OK(evb_drop(the_store, "seen"));
    share = 1;
    FAILS(evb_divide_keys(the_filter, &key, 1, 2, &share), EVB_DROPPED, "seen");
    ck_assert_uint_eq(share, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("divide");
    TCase *tests = add_store_case(suite, "divide");
    tcase_add_loop_test(tests, shares_in_reverse_order_give_the_answers_of_one_call, 0,
                        2 * LENGTH(KINDS));
    tcase_add_loop_test(tests, a_batch_stays_whole_where_all_its_order_matters, 0, 2);
    tcase_add_test(tests, a_failure_leaves_every_key_in_share_0);
    tcase_add_loop_test(add_store_case(suite, "threads"),
                        shares_on_threads_give_the_answers_of_one_call, 0, LENGTH(KINDS));
    return suite;
}
