/* An open filter with its description, and the warnings that several commands share. */
#ifndef FILTER_H
#define FILTER_H

#include "common/common.h"
#include "input/request.h"

struct filter {
    const char *name;
    evb_filter *handle;
    evb_info *info; /* from when it was opened */
};

/* Opens a filter as the request's options say, --create included, and warns if it is unclean. */
enum status open_filter(const struct request *request, const char *name, unsigned flags,
                        struct filter *filter);

/* The second half of open_filter(), for a handle that came from elsewhere. Closes it on failure. */
enum status adopt_filter(const struct request *request, struct filter *filter);

/* Returns `status`, or an error if closing failed. A filter that is not open is ignored. */
enum status close_filter(struct filter *filter, enum status status);

/* evb_create() with the request's sizing, and a warning if the store may evict the filter. */
int create_filter(const struct request *request, const char *name, unsigned flags,
                  evb_filter **handle);
void warn_of_eviction(evb_store *store);

/* As status_of(), for a command that has --replace. */
enum status status_of_naming(int code);

/* Follows the message of an EVB_DAMAGED from a filter or its store. */
void advise_on_damage(evb_store *store);

void note_cliff(const evb_info *info);
bool takes_bulk_loads(const evb_info *info);

/* Warns of what the users of `old` lose now that `next` has its name. Either may be NULL. */
void warn_of_replacement(const char *name, const evb_info *old, const evb_info *next);

/* Whether --create would make the filter now. */
bool would_create(const struct request *request);

#endif
