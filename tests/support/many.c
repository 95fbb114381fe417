#include "many.h"

#include "support.h"

struct filter_name numbered(size_t number)
{
    struct filter_name name;
    (void)snprintf(name.text, sizeof name.text, "filter %zu", number);
    return name;
}

static void create_small(evb_store *store, const char *name, unsigned flags)
{
    evb_options options = sized(EVB_FIXED, 100, 1e-6);
    OK(evb_create(store, name, &options, flags, NULL));
}

void create_many(evb_store *store, size_t count)
{
    for (size_t i = 0; i < count; i++)
        create_small(store, numbered(i).text, 0);
}

evb_filter *open_numbered(evb_store *store, size_t number, unsigned flags)
{
    evb_filter *filter = NULL;
    OK(evb_open(store, numbered(number).text, flags, &filter));
    return filter;
}

static struct handles new_handles(size_t count)
{
    struct handles handles = {(evb_filter **)calloc(count, sizeof(evb_filter *)), count};
    REQUIRE(handles.at, "no memory");
    return handles;
}

struct handles open_many(evb_store *store, size_t count, unsigned flags)
{
    struct handles handles = new_handles(count);
    for (size_t i = 0; i < count; i++)
        handles.at[i] = open_numbered(store, i, flags);
    return handles;
}

void add_to_many(struct handles handles)
{
    OK(evb_begin_adds(handles.at, handles.count));
    for (size_t i = 0; i < handles.count; i++)
        add_number(handles.at[i], i);
}

void close_many(struct handles handles)
{
    for (size_t i = 0; i < handles.count; i++)
        OK(evb_close(handles.at[i]));
    free((void *)handles.at);
}

struct handles take_lone_places(evb_store *store)
{
    struct handles handles = new_handles(LONE_WRITERS);
    create_small(store, "idle", EVB_IF_MISSING);
    for (size_t i = 0; i < handles.count; i++)
        handles.at[i] = open_filter(store, "idle");
    return handles;
}

static int count_if_unclean(void *count, const char *name, const evb_info *info,
                            const char *problem)
{
    REQUIRE(info, "%s: %s", name, problem);
    *(size_t *)count += info->unclean;
    return 0;
}

size_t count_unclean(evb_store *store)
{
    size_t count = 0;
    OK(evb_list(store, count_if_unclean, &count));
    return count;
}

bool numbered_is_unclean(evb_store *store, size_t number)
{
    evb_filter *filter = open_numbered(store, number, EVB_OPEN_READ_ONLY);
    bool unclean = info_of(filter, 0).unclean;
    OK(evb_close(filter));
    return unclean;
}

void require_keys_in_many(evb_store *store, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        evb_filter *filter = open_numbered(store, i, EVB_OPEN_READ_ONLY);
        REQUIRE(has_number(filter, i), "filter %zu has lost its key", i);
        OK(evb_close(filter));
    }
}
