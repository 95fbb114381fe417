#include "formats/parts.h"

__attribute__((visibility("default"))) const struct formats everbloom_formats = {
    json_open, json_find, json_close, json_no_memory, unpack_open, unpack, unpack_close,
};
