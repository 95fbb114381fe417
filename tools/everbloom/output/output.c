#include "output/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static enum status fail_to_write(void)
{
    return fail("cannot write to standard output: %s", strerror(errno));
}

enum status flush_output(void)
{
    return fflush(stdout) != 0 || ferror(stdout) ? fail_to_write() : STATUS_OK;
}

static enum status write_all(struct iovec *runs, int count)
{
    while (count) {
        ssize_t written = writev(STDOUT_FILENO, runs, count);
        if (written < 0) {
            if (errno == EAGAIN)
                (void)poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
            else if (errno != EINTR)
                return fail_to_write();
            continue;
        }
        size_t done = (size_t)written;
        for (; count && done >= runs->iov_len; runs++, count--)
            done -= runs->iov_len;
        if (count)
            *runs = (struct iovec){(char *)runs->iov_base + done, runs->iov_len - done};
    }
    return STATUS_OK;
}

/* A pipe keeps a write in one piece only up to PIPE_BUF. */
static size_t largest_write(void)
{
    static size_t largest;
    struct stat file;
    if (!largest)
        largest = fstat(STDOUT_FILENO, &file) == 0 && S_ISFIFO(file.st_mode) ? PIPE_BUF : SIZE_MAX;
    return largest;
}

enum status write_records(const struct iovec *records, size_t count, const bool *answers,
                          bool wanted)
{
    const size_t largest = largest_write();
    struct iovec runs[IOV_MAX]; /* neighbouring records make one run */
    int run_count = 0;
    size_t size = 0;
    for (size_t i = 0; i < count;) {
        struct iovec run = records[i++];
        if (answers && answers[i - 1] != wanted)
            continue;
        if (run_count == IOV_MAX || size + run.iov_len > largest) {
            if (write_all(runs, run_count))
                return STATUS_ERROR;
            run_count = 0;
            size = 0;
        }
        for (; i < count && (!answers || answers[i] == wanted) &&
               records[i].iov_base == (char *)run.iov_base + run.iov_len &&
               size + run.iov_len + records[i].iov_len <= largest;
             i++)
            run.iov_len += records[i].iov_len;
        runs[run_count++] = run;
        size += run.iov_len;
    }
    return write_all(runs, run_count);
}

enum status write_labelled(const struct label *labels, const struct iovec *records, size_t count)
{
    const size_t largest = largest_write();
    struct iovec runs[IOV_MAX];
    int run_count = 0;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct iovec label = {(void *)labels[i].text, strlen(labels[i].text)};
        if (run_count + 2 > IOV_MAX || size + label.iov_len + records[i].iov_len > largest) {
            if (write_all(runs, run_count))
                return STATUS_ERROR;
            run_count = 0;
            size = 0;
        }
        runs[run_count++] = label;
        runs[run_count++] = records[i];
        size += label.iov_len + records[i].iov_len;
    }
    return write_all(runs, run_count);
}
