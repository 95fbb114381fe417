/* An LMDB that cannot read the catalog is no reason to rebuild it. */
#include <lmdb.h>

#include "harm.h"

static bool claims_next_release;
static bool rejects_files;

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
char *__real_mdb_version(int *major, int *minor, int *patch);
char *__wrap_mdb_version(int *major, int *minor, int *patch);
int __real_mdb_env_open(MDB_env *env, const char *path, unsigned flags, mdb_mode_t mode);
int __wrap_mdb_env_open(MDB_env *env, const char *path, unsigned flags, mdb_mode_t mode);
/* NOLINTEND(bugprone-reserved-identifier) */

char *__wrap_mdb_version(int *major, int *minor, int *patch)
{
    char *text = __real_mdb_version(major, minor, patch);
    if (claims_next_release) {
        *major = 1;
        *minor = *patch = 0;
    }
    return text;
}

int __wrap_mdb_env_open(MDB_env *env, const char *path, unsigned flags, mdb_mode_t mode)
{
    return rejects_files ? MDB_INVALID : __real_mdb_env_open(env, path, flags, mode);
}

START_TEST(another_lmdb_is_refused_and_repair_changes_nothing)
{
    the_filter = filled("seen", EVB_FIXED, 100);
    OK(evb_sync_mark(the_filter, "row 100", 0));
    close_the_filter();
    uint64_t before = fingerprint(scratch_path("store").text);
    *(_i ? &claims_next_release : &rejects_files) = true;
    const char *cause = _i ? "running with 1.0.0" : "MDB_INVALID";
    FAILS(evb_drop(the_store, "seen"), EVB_UNSUPPORTED, cause);
    FAILS(repair(), EVB_UNSUPPORTED, cause);
    ck_assert_uint_eq(fingerprint(scratch_path("store").text), before);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lmdb");
    tcase_add_loop_test(add_store_case(suite, "lmdb"),
                        another_lmdb_is_refused_and_repair_changes_nothing, 0, 2);
    return suite;
}
