/* Writes the samples of the newest format version: SAMPLES=tests/samples/vN write_samples */
#include <sys/stat.h>

#include "samples.h"

/* A list keeps its file when it shrinks. Key 0 is in the file, and the catalog takes it off. */
static void put_list_in_a_file(evb_filter *filter)
{
    enum {
        LONG_LIST = 60000
    };
    evb_key *keys = make_keys(DECIMAL_KEYS, SAMPLE_KEYS, LONG_LIST);
    allow_text(filter, "0");
    OK(evb_allow_add(filter, keys, LONG_LIST, NULL));
    OK(evb_allow_remove(filter, keys + SAMPLE_FILED, LONG_LIST - SAMPLE_FILED, NULL));
    disallow_text(filter, "0");
    free(keys);
}

static void write_sample(const struct sample *sample, const char *directory)
{
    evb_options options = sized(sample->history == MADE_TO_GROW ? EVB_FIXED : sample->kind,
                                sample->capacity, sample->error_rate);
    options.flags = sample->flags;
    options.seed = sample->seed;
    evb_filter *filter = NULL;
    stop_clock();
    if (sample->kind == EVB_STATIC) {
        evb_key *list = make_keys(DECIMAL_KEYS, 0, SAMPLE_BUILT);
        OK(build_from(the_store, sample->name, options, list, SAMPLE_BUILT));
        free(list);
    } else {
        OK(evb_create(the_store, sample->name, &options, 0, NULL));
    }
    OK(evb_open(the_store, sample->name, 0, &filter));
    add_range(filter, 0, SAMPLE_KEYS / 2);
    if (sample->history == MADE_TO_GROW)
        OK(evb_grow(the_store, sample->name));
    move_clock(SAMPLE_STEP_MS);
    add_range(filter, SAMPLE_KEYS / 2, SAMPLE_KEYS / 2);
    add_text(filter, SAMPLE_WORD);
    if (sample->kind == EVB_COUNTING) {
        evb_key *keys = make_keys(DECIMAL_KEYS, SAMPLE_KEYS - SAMPLE_REMOVED, SAMPLE_REMOVED);
        OK(evb_remove_many(filter, keys, SAMPLE_REMOVED, NULL));
        free(keys);
    }
    if (sample->history == LIST_IN_A_FILE)
        put_list_in_a_file(filter);
    allow_text(filter, SAMPLE_ALLOWED);
    OK(evb_sync_mark(filter, SAMPLE_MARK, 0));
    export_to(filter, path_under(directory, sample->export).text);
    OK(evb_close(filter));
}

START_TEST(write_samples)
{
    const char *directory = getenv("SAMPLES");
    REQUIRE(directory, "set SAMPLES to a new directory");
    SYS(mkdir(directory, 0777));
    for (int i = 0; i < LENGTH(SAMPLES); i++)
        if (SAMPLES[i].version == SAMPLES[LENGTH(SAMPLES) - 1].version)
            write_sample(&SAMPLES[i], directory);
    copy_directory(evb_store_location(the_store), path_under(directory, "store").text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("write samples");
    tcase_add_test(add_store_case(suite, "write"), write_samples);
    return suite;
}
