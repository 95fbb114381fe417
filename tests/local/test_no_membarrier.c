/* On a kernel without membarrier(2), threads share a handle while its filter is swapped. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/thread.h"
#include "support/support.h"

enum {
    THREADS = 4,
    SWAPS = 40,
    KEYS = 2000
};

static _Atomic uint64_t swaps_done;
static _Atomic uint64_t reads_done;

static void deny_membarrier(int error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}));
    REQUIRE(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) == -1 && errno == error,
            "membarrier still works");
}

/* Each edition has one key more than the last, and other bits. */
static void swap_in(uint64_t edition)
{
    evb_options options = sized(EVB_FIXED, KEYS + SWAPS + 1, 1e-9);
    options.seed = edition;
    evb_filter *fresh = create_filter(the_store, "fresh", options);
    add_range(fresh, 0, KEYS + edition + 1);
    OK(evb_close(fresh));
    OK(evb_rename(the_store, "fresh", "seen", EVB_REPLACE));
    swaps_done = edition;
}

static void swap_or_read(int index, void *context)
{
    (void)context;
    for (uint64_t edition = 1; index == 0 && edition <= SWAPS; edition++) {
        for (uint64_t before = reads_done; reads_done < before + THREADS;)
            usleep(100);
        swap_in(edition);
    }
    for (; swaps_done < SWAPS; reads_done++) {
        REQUIRE(has_number(the_filter, KEYS + swaps_done), "a reader kept to an old edition");
        REQUIRE(find_range(the_filter, 0, KEYS) == KEYS, "a reader missed a key");
        /* A missing fence shows too rarely to wait for. */
        REQUIRE(this_thread->needs_fence, "a reader pins without a fence");
    }
}

static size_t deleted_segments_mapped(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps, "/proc/self/maps: %m");
    char line[PATH_MAX + 128];
    size_t count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, ".seg (deleted)") != NULL;
    SYS(fclose(maps));
    return count;
}

START_TEST(threads_follow_swaps_and_old_files_are_unmapped)
{
    deny_membarrier(_i ? EPERM : ENOSYS); /* before the library's first call */
    the_store = open_store("store");
    swap_in(0);
    the_filter = open_filter(the_store, "seen");
    run_threads(THREADS, swap_or_read, NULL);
    ck_assert(has_number(the_filter, KEYS + SWAPS));
    ck_assert_uint_eq(deleted_segments_mapped(), 0);
    OK(evb_close(the_filter));
    evb_store_close(the_store);
}
END_TEST

static void deny_then_swap(int index, void *context)
{
    (void)index, (void)context;
    deny_membarrier(EPERM);
    for (uint64_t edition = 1; edition <= 3; edition++) {
        swap_in(edition);
        REQUIRE(has_number(the_filter, KEYS + edition), "a reader kept to an old edition");
    }
}

/* On a second thread, as a lone one needs no barrier. */
START_TEST(old_files_are_unmapped_after_a_late_denial)
{
    the_store = open_store("store");
    swap_in(0);
    the_filter = open_filter(the_store, "seen");
    run_threads(1, deny_then_swap, NULL);
    ck_assert(this_thread->needs_fence);
    ck_assert_uint_eq(deleted_segments_mapped(), 0);
    OK(evb_close(the_filter));
    evb_store_close(the_store);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("no membarrier");
    /* Given no filter, a kernel that has them complains of the address. */
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != -1 || errno != EFAULT) {
        skip_case("no membarrier", "this kernel has no seccomp filters");
        return suite;
    }
    TCase *tests = add_case(suite, "threads");
    tcase_add_loop_test(tests, threads_follow_swaps_and_old_files_are_unmapped, 0, 2);
    tcase_add_test(tests, old_files_are_unmapped_after_a_late_denial);
    return suite;
}
