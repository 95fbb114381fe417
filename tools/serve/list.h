/* A list whose links lie in its items. musl has no <sys/queue.h>. */
#ifndef LIST_H
#define LIST_H

#include <stddef.h>

struct link {
    struct link *next;
    struct link *previous;
    void *item;
};

/* A ring, closed by a link with no item. */
struct list {
    struct link end;
};

#define EMPTY_LIST(list)                                                                           \
    {                                                                                              \
        {                                                                                          \
            &(list).end, &(list).end, NULL                                                         \
        }                                                                                          \
    }

static inline void list_append(struct list *list, struct link *link, void *item)
{
    *link = (struct link){&list->end, list->end.previous, item};
    link->previous->next = link;
    list->end.previous = link;
}

static inline void list_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

/* NULL after the last item. */
static inline void *list_next(const struct link *link)
{
    return link->next->item;
}

static inline void *list_first(const struct list *list)
{
    return list_next(&list->end);
}

#endif
