/*
 * crowd write NAME: adds a key through a crowd's handle, says so, and closes at the end of input.
 * crowd recorded NAME: prints whether a power cut would leave the filter unclean.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <everbloom.h>

enum {
    HANDLES = 33 /* the last is in a crowd */
};

static void require(int code)
{
    if (code) {
        (void)fprintf(stderr, "crowd: %s\n", evb_last_error());
        exit(EXIT_FAILURE);
    }
}

static void write_in_a_crowd(evb_store *store, const char *name)
{
    evb_filter *filters[HANDLES];
    for (int i = 0; i < HANDLES; i++)
        require(evb_open(store, name, 0, &filters[i]));
    require(evb_add(filters[HANDLES - 1], "crowd", 5, NULL));
    (void)puts("added");
    (void)fflush(stdout);
    while (getchar() != EOF)
        continue;
    for (int i = 0; i < HANDLES; i++)
        require(evb_close(filters[i]));
}

static void print_whether_recorded(evb_store *store, const char *name)
{
    evb_filter *filter = NULL;
    evb_info *info = NULL;
    require(evb_open(store, name, EVB_OPEN_READ_ONLY, &filter));
    require(evb_describe(filter, 0, &info));
    (void)puts(info->first_add_waits ? "no" : "yes");
    evb_info_free(info);
    require(evb_close(filter));
}

int main(int count, char **arguments)
{
    evb_store *store = NULL;
    if (count != 3)
        return EXIT_FAILURE;
    require(evb_store_open(NULL, 0, &store));
    (strcmp(arguments[1], "write") ? print_whether_recorded : write_in_a_crowd)(store,
                                                                                arguments[2]);
    evb_store_close(store);
    return EXIT_SUCCESS;
}
