/* An imported filter answers as the old library did, and says what its bits hold. */
#include <glob.h>
#include <math.h>

#include "base/checksum.h"
#include "base/digest.h"
#include "layout/murmur.h"
#include "old_filters.h"

/* From the functions' reference code, and from the standards. */
START_TEST(hashes_are_the_published_ones)
{
    /* SMHasher's check: the hash of the hashes of 256 keys, of every length below that. */
    unsigned char key[256];
    uint32_t narrow[256];
    uint64_t wide[256];
    for (unsigned i = 0; i < 256; i++) {
        key[i] = (unsigned char)i;
        narrow[i] = murmur2_32((evb_key){key, i}, 256 - i);
        wide[i] = murmur2_64((evb_key){key, i}, 256 - i);
    }
    ck_assert_uint_eq(murmur2_32((evb_key){narrow, sizeof narrow}, 0), 0x27864c1e);
    ck_assert_uint_eq((uint32_t)murmur2_64((evb_key){wide, sizeof wide}, 0), 0x1f0d3804);

    struct murmur3 state = murmur3_begin(text_key("The quick brown fox jumps over the lazy dog"));
    murmur3_end(&state, wide);
    ck_assert(wide[0] == UINT64_C(0xe34bbc7bbc071b6c) && wide[1] == UINT64_C(0x7a433ca9c49a9347));

    static const char *const STARTS[DIGESTS] = {"\x06\xb0\x5a\xb6", "\x90\x01\x50\x98",
                                                "\xa9\x99\x3e\x36", "\xba\x78\x16\xbf",
                                                "\xcb\x00\x75\x3f", "\xdd\xaf\x35\xa1"};
    OK(digest_load());
    for (enum digest digest = 0; digest < DIGESTS; digest++) {
        digest_of(digest, text_key("a"), text_key("bc"), key);
        ck_assert_mem_eq(key, STARTS[digest], 4);
    }
}
END_TEST

START_TEST(a_long_key_has_the_same_xxh3_however_it_is_split)
{
    unsigned char text[257];
    unsigned char digests[2][MAX_DIGEST_BYTES];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (unsigned char)(i * 7);
    for (size_t size = 250; size <= sizeof text; size++) {
        digest_of(DIGEST_XXH3, (evb_key){text, 16}, (evb_key){text + 16, size - 16}, digests[0]);
        XXH128_canonicalFromHash((XXH128_canonical_t *)digests[1], XXH3_128bits(text, size));
        ck_assert_mem_eq(digests[0], digests[1], 16);
    }
}
END_TEST

/* With pybloom's other hash too, where the file does not say. */
static bool expected_answer(struct old_filter *old, evb_key key)
{
    bool held = old_holds(old, key);
    old->recipe.traits ^= WITH_XXH3;
    held = held || old_holds(old, key);
    old->recipe.traits ^= WITH_XXH3;
    return held;
}

/* The numbers from 0, and then, unless they must be numbers, the same padded to many lengths. */
static size_t compare_answers(struct old_filter *old, size_t count)
{
    enum {
        LONGEST = 80
    };
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, count);
    char *padded = calloc(count, LONGEST);
    bool *present = malloc(count);
    for (size_t i = count / 2; !strstr(old->recipe.from, "guava-") && i < count; i++)
        keys[i] = (evb_key){memcpy(padded + i * LONGEST, keys[i].data, keys[i].size), i % LONGEST};
    OK(evb_check_many(the_filter, keys, count, present));
    for (size_t i = 0; i < count; i++) {
        bool alone = false;
        OK(evb_check(the_filter, keys[i].data, keys[i].size, &alone));
        REQUIRE(present[i] == expected_answer(old, keys[i]) && alone == present[i], "key %zu", i);
    }
    size_t found = count_true(present, count);
    free(present);
    free(padded);
    free(keys);
    return found;
}

START_TEST(every_answer_is_the_old_one)
{
    struct old_filter *old = make_old(RECIPES[_i], OLD_KEYS);
    import_old(old);
    ck_assert_uint_eq(find_range(the_filter, 0, OLD_KEYS), OLD_KEYS);
    ck_assert_uint_lt(compare_answers(old, 1500), 1000);
    OK(verify("old"));
}
END_TEST

START_TEST(info_tells_what_the_file_held)
{
    enum {
        TRIES = 10000
    };
    struct old_filter *old = make_old(RECIPES[_i], OLD_KEYS);
    import_old(old);
    evb_info *info = NULL;
    OK(evb_describe(the_filter, 0, &info));
    ck_assert_str_eq(info->imported_from, old->recipe.from);
    ck_assert(info->kind == EVB_GROWING && info->error_rate == 1e-4);
    ck_assert(info->old_part_two_hashes ==
              (old->recipe.library <= PYBLOOM_SCALABLE && old->recipe.probes <= 8));
    if (old->recipe.library == GUAVA || old->recipe.library == GO_BLOOM) {
        ck_assert_double_eq_tol((double)info->old_part_count, OLD_KEYS, 15);
        ck_assert_double_eq_tol((double)info->capacity, OLD_KEYS, 60);
    } else {
        ck_assert_uint_eq(info->old_part_count, OLD_KEYS);
        ck_assert_uint_eq(info->capacity, OLD_CAPACITY * old->recipe.links);
    }
    double expected = info->old_part_error_rate * TRIES;
    ck_assert_double_eq_tol((double)find_range(the_filter, 1000000, TRIES), expected,
                            4 * sqrt(expected) + expected / 10);
    evb_info_free(info);
}
END_TEST

/* Larger than the buffers, so that slices, LZF's items and the CRC all span them. */
START_TEST(a_large_file_streams_from_a_pipe)
{
    static const struct recipe LARGE[] = {{"pybloom", PYBLOOM, 0, 1, 1000003, 10, 0},
                                          {"redisbloom", REDIS_DUMP, 0, 2, 5000001, 3, 4},
                                          {"redisbloom", REDIS_DUMP, WITH_LZF, 2, 9000001, 9, 4}};
    struct old_filter *old = make_old(LARGE[_i], 5000);
    import_old(old);
    evb_info info = info_of(the_filter, 0);
    OK(import_piped(old->file, options_for(old)));
    ck_assert_uint_eq(info_of(the_filter, 0).old_part_checksum, info.old_part_checksum);
    ck_assert_uint_ne(info_of(the_filter, 0).id, info.id);

    size_t size = 0;
    unsigned char *stored = read_whole_file(file_of(the_filter, 0).text, &size);
    const unsigned char *at = stored + HEADER_BYTES;
    double set = 0;
    double all = 0;
    for (const struct bytes *link = old->links; link < old->links + old->recipe.links; link++) {
        ck_assert(memcmp(at, link->data, link->size) == 0);
        at += (link->size + 7) / 8 * 8;
        all += (double)link->size * 8;
        for (size_t i = 0; i < link->size; i++)
            set += __builtin_popcount(link->data[i]);
    }
    free(stored);
    ck_assert_double_eq_tol(info.fill * all, set, 2);
    ck_assert_uint_eq(find_range(the_filter, 0, 5000), 5000);
    OK(verify("old"));
}
END_TEST

START_TEST(a_long_chain_is_one_segment)
{
    struct old_filter *old =
        make_old((struct recipe){"redisbloom", REDIS_DUMP, 0, 400, 64, 8, 4}, 400);
    import_old(old);
    ck_assert_uint_eq(info_of(the_filter, 0).file_count, 1);
    ck_assert_uint_ge(compare_answers(old, 800), 400);
}
END_TEST

START_TEST(an_empty_filter_holds_nothing)
{
    static const struct recipe EMPTY[] = {{"pybloom", PYBLOOM_SCALABLE, 0, 0, 0, 0, 0},
                                          {"guava", GUAVA, 0, 1, 64, 1, 0}};
    import_old(make_old(EMPTY[_i], 0));
    ck_assert(count_of(the_filter) == 0 && info_of(the_filter, 0).old_part_error_rate == 0);
    ck_assert_uint_eq(add_range(the_filter, 0, 100), 100);
    OK(verify("old"));
}
END_TEST

/* pybloom's union() leaves a count of 0. */
START_TEST(a_count_that_the_bits_belie_is_estimated)
{
    struct old_filter *old = make_old((struct recipe){"pybloom", PYBLOOM, 0, 1, 500, 10, 0}, 200);
    uint64_t count = (const uint64_t[]){0, 5000, UINT64_MAX, 1000000000}[_i];
    memcpy(old->file.data + 32, &count, sizeof count);
    if (_i == 3) /* as its capacity too */
        memcpy(old->file.data + 24, &count, sizeof count);
    import_old(old);
    ck_assert_double_eq_tol((double)count_of(the_filter), 200, 10);
    ck_assert_uint_lt(info_of(the_filter, 0).capacity, 1000000);
}
END_TEST

START_TEST(only_plain_decimal_text_is_a_number)
{
    struct old_filter *old = make_old(RECIPES[2 + _i], 0);
    memset(old->file.data + 6, 0xff, old->file.size - 6);
    import_old(old);
    static const char *const ALWAYS[] = {"0", "-1", "2147483647", "-2147483648"};
    static const char *const LONG_ONLY[] = {"2147483648", "-2147483649", "9223372036854775807",
                                            "-9223372036854775808"};
    static const char *const NEVER[] = {"",
                                        "-",
                                        "-0",
                                        "+1",
                                        "01",
                                        "-01",
                                        "1 ",
                                        "1.0",
                                        "1e3",
                                        "1:",
                                        "9223372036854775808",
                                        "-9223372036854775809",
                                        "18446744073709551617"};
    for (int i = 0; i < LENGTH(ALWAYS); i++)
        ck_assert(has_text(the_filter, ALWAYS[i]) && has_text(the_filter, LONG_ONLY[i]) == !_i);
    evb_key keys[LENGTH(NEVER)];
    bool is_new[LENGTH(NEVER)];
    for (int i = 0; i < LENGTH(NEVER); i++) {
        keys[i] = text_key(NEVER[i]);
        ck_assert_msg(!has_text(the_filter, NEVER[i]), "'%s'", NEVER[i]);
    }
    OK(evb_add_many(the_filter, keys, LENGTH(NEVER), is_new));
    ck_assert_uint_eq(count_true(is_new, LENGTH(NEVER)), LENGTH(NEVER));
}
END_TEST

START_TEST(bits_past_2_to_the_32_are_right)
{
    static const struct recipe HUGE[] = {
        {"redisbloom", REDIS_SCANDUMP, 0, 1, UINT64_C(4400000000), 7, 4},
        {"pybloom", PYBLOOM, 0, 1, UINT64_C(2200000001), 2, 0}};
    struct old_filter *old = make_old(HUGE[_i], 1000);
    import_old(old);
    ck_assert_uint_eq(find_range(the_filter, 0, 2000), 1000);
    (void)compare_answers(old, 4000);
}
END_TEST

/* The rest uses files from the real libraries. Their folder's README has the keys. */
enum {
    REAL_KEYS = 102000,
    REAL_ADDED = 2000,
    REAL_KEY_BYTES = 64
};

static glob_t real_answers;

static evb_key real_key(const char *from, long long i, char *text)
{
    static const char *const ENDS[] = {"", "é", "日本", "😀", ""};
    if (strstr(from, "guava-"))
        (void)sprintf(text, "%lld", (i - 1000) * (strstr(from, "long") ? 4294967311LL : 1));
    else
        (void)sprintf(text, "%lld/%.*s%s", i, (int)(i % 37),
                      "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", ENDS[i % 5]);
    return text_key(text);
}

static const char *real_format(const char *name)
{
    static const char *const FORMATS[][2] = {{"-long", "guava-long"}, {"-int", "guava-int"},
                                             {"guava", "guava"},      {"gobloom", "go-bloom"},
                                             {"dcso", "dcso"},        {"pybloom", "pybloom"},
                                             {"", "redisbloom"}};
    int i = 0;
    while (!strstr(name, FORMATS[i][0]))
        i++;
    return FORMATS[i][1];
}

static void import_real(const char *path, const char *from)
{
    struct bytes file = {0};
    char command[PATH_MAX + 32];
    char buffer[65536];
    (void)snprintf(command, sizeof command, "gzip -cdf '%s'", path);
    FILE *unpacked = popen(command, "r"); /* NOLINT(cert-env33-c) */
    for (size_t size = 0; (size = fread(buffer, 1, sizeof buffer, unpacked));)
        append(&file, buffer, size);
    ck_assert_int_eq(pclose(unpacked), 0);
    evb_import_options options = EVB_IMPORT_INIT;
    options.from = from;
    struct bytes joined = {0};
    for (size_t at = 0, size = 0; strstr(path, ".scandump") && at < file.size; at += 16 + size) {
        memcpy(&size, file.data + at + 8, sizeof size);
        if (at)
            append(&joined, file.data + at + 16, size);
        else
            options.first_chunk = (evb_key){file.data + 16, size};
    }
    close_the_filter();
    OK(import_bytes(joined.data ? joined : file, options, EVB_REPLACE));
    the_filter = open_filter(the_store, "old");
    free(joined.data);
    free(file.data);
}

static void compare_real_answers(const char *listing, const char *from)
{
    static char texts[REAL_KEYS][REAL_KEY_BYTES];
    static evb_key keys[REAL_KEYS];
    static bool present[REAL_KEYS];
    size_t count = (size_t)sweep_size(12000, REAL_KEYS);
    for (size_t i = 0; i < count; i++)
        keys[i] = real_key(from, (long long)i, texts[i]);
    OK(evb_check_many(the_filter, keys, count, present));
    size_t listed = count_true(present, REAL_ADDED);
    ck_assert_uint_eq(listed, REAL_ADDED);
    FILE *file = fopen(listing, "r");
    for (char line[32]; fgets(line, sizeof line, file) && strtoul(line, NULL, 10) < count; listed++)
        REQUIRE(present[strtoul(line, NULL, 10)], "%s lacks false positive %s", listing, line);
    (void)fclose(file);
    evb_info info = info_of(the_filter, 0);
    size_t found = count_true(present, count);
    ck_assert(found == listed || info.old_part_two_hashes);
    double expected = info.old_part_error_rate * (double)(count - REAL_ADDED);
    ck_assert_double_eq_tol((double)found - REAL_ADDED, expected,
                            4 * sqrt(expected) + expected / 4 + 1);
}

START_TEST(a_real_file_gives_the_real_answers)
{
    const char *listing = real_answers.gl_pathv[_i];
    const char *from = real_format(strrchr(listing, '/'));
    char pattern[PATH_MAX];
    (void)snprintf(pattern, sizeof pattern, "%.*s.[bds]*", (int)(strrchr(listing, '.') - listing),
                   listing);
    glob_t files;
    ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        import_real(files.gl_pathv[i], from);
        compare_real_answers(listing, from);
    }
    globfree(&files);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("foreign answers");
    TCase *tests = add_store_case(suite, "written here");
    tcase_add_test(tests, hashes_are_the_published_ones);
    tcase_add_test(tests, a_long_key_has_the_same_xxh3_however_it_is_split);
    tcase_add_loop_test(tests, every_answer_is_the_old_one, 0, RECIPE_COUNT);
    tcase_add_loop_test(tests, info_tells_what_the_file_held, 0, RECIPE_COUNT);
    tcase_add_loop_test(tests, a_large_file_streams_from_a_pipe, 0, 3);
    tcase_add_test(tests, a_long_chain_is_one_segment);
    tcase_add_loop_test(tests, an_empty_filter_holds_nothing, 0, 2);
    tcase_add_loop_test(tests, a_count_that_the_bits_belie_is_estimated, 0, 4);
    tcase_add_loop_test(tests, only_plain_decimal_text_is_a_number, 0, 2);
    if (sweep_size(0, 1))
        tcase_add_loop_test(add_store_case(suite, "huge"), bits_past_2_to_the_32_are_right, 0, 2);

    const char *top = getenv("top_srcdir");
    if (glob(path_under(top ? top : ".", "../shared/data/foreign/*.false-positives").text, 0, NULL,
             &real_answers))
        skip_case("real files", "they are absent");
    else
        tcase_add_loop_test(add_store_case(suite, "real files"), a_real_file_gives_the_real_answers,
                            0, (int)real_answers.gl_pathc);
    return suite;
}
