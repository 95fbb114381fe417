/* Writes the samples of dynamic filters: SAMPLES=tests/samples/dynamic write_dynamic */
#include <sys/stat.h>

#include "dynamic_samples.h"

static void write_sample(const struct dynamic_sample *sample, const char *directory)
{
    evb_options options = sized(EVB_DYNAMIC, sample->capacity, sample->error_rate);
    options.flags = sample->flags;
    options.ttl_ms = sample->ttl_ms;
    options.seed = sample->seed;
    evb_filter *filter = NULL;
    stop_clock();
    OK(evb_create(the_store, sample->name, &options, 0, &filter));
    add_range(filter, 0, EARLY_KEYS);
    move_clock(DAY_MS / 2);
    add_range(filter, EARLY_KEYS, ALL_KEYS - EARLY_KEYS);
    evb_key *keys = make_keys(DECIMAL_KEYS, KEPT_KEYS, ALL_KEYS - KEPT_KEYS);
    OK(evb_remove_many(filter, keys, ALL_KEYS - KEPT_KEYS, NULL));
    free(keys);
    for (int i = 0; i < 20; i++)
        add_text(filter, i < 2 ? "twice" : "often");
    add_text(filter, "listed");
    allow_text(filter, "listed");
    OK(evb_sync_mark(filter, DYNAMIC_MARK, 0));
    char name[32];
    (void)snprintf(name, sizeof name, "%s.evb", sample->name);
    export_to(filter, path_under(directory, name).text);
    OK(evb_close(filter));
}

START_TEST(write_samples)
{
    const char *directory = getenv("SAMPLES");
    REQUIRE(directory, "set SAMPLES to a new directory");
    SYS(mkdir(directory, 0777));
    for (int i = 0; i < LENGTH(DYNAMIC_SAMPLES); i++)
        write_sample(&DYNAMIC_SAMPLES[i], directory);
    copy_directory(evb_store_location(the_store), path_under(directory, "store").text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("write dynamic samples");
    tcase_add_test(add_store_case(suite, "write"), write_samples);
    return suite;
}
