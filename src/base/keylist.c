#include "base/keylist.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static int append_bytes(struct keylist *list, const void *data, size_t size)
{
    if (size == 0)
        return 0;
    if (size > list->room - list->size) {
        size_t room = 2 * list->room + size;
        char *bytes = realloc(list->bytes, room);
        if (!bytes)
            return fail_memory();
        list->bytes = bytes;
        list->room = room;
    }
    memcpy(list->bytes + list->size, data, size);
    list->size += size;
    return 0;
}

int keylist_append(struct keylist *list, evb_key key)
{
    int code = append_bytes(list, &key.size, sizeof key.size);
    list->count++;
    return code ? code : append_bytes(list, key.data, key.size);
}

int keylist_extend(struct keylist *list, size_t last_at, evb_key more)
{
    int code = append_bytes(list, more.data, more.size);
    size_t size = list->size - last_at - sizeof size;
    memcpy(list->bytes + last_at, &size, sizeof size);
    return code;
}

evb_key keylist_next(const struct keylist *list, size_t *at)
{
    evb_key key = {list->bytes + *at + sizeof key.size, 0};
    memcpy(&key.size, list->bytes + *at, sizeof key.size);
    *at += sizeof key.size + key.size;
    return key;
}

bool keylist_has_key_at(const struct keylist *list, size_t at)
{
    size_t size = 0;
    if (at > list->size || list->size - at < sizeof size)
        return false;
    memcpy(&size, list->bytes + at, sizeof size);
    return size <= list->size - at - sizeof size;
}
