/* For test_block_lists.py: check_hosts STORE NAME answers each line with a line, "1" or "0". */
#include <err.h>
#include <everbloom.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    evb_store *store;
    evb_filter *filter;
    if (argc != 3 || evb_store_open(argv[1], EVB_OPEN_READ_ONLY, &store) ||
        evb_open(store, argv[2], 0, &filter))
        errx(2, "%s", evb_last_error());
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        bool present;
        if (evb_check_host(filter, line, strlen(line), &present))
            errx(2, "%s", evb_last_error());
        if (puts(present ? "1" : "0") < 0 || fflush(stdout))
            err(2, "cannot write");
    }
    return 0;
}
