/* Filters as JSON. */
#ifndef JSON_H
#define JSON_H

#include <everbloom.h>
#include <jansson.h>

#include "common/message.h"

enum detail {
    PLANNED,  /* parameters and sizes */
    LISTED,   /* and what the headers say */
    MEASURED, /* and what the bits say */
};

/* NULL on failure. */
json_t *info_json(const evb_info *info, enum detail detail);

/* Prints and frees a value. NULL, as from a failed info_json(), is reported. */
enum status print_json(json_t *value);

/* What that would print, for free(); NULL if it would fail. Takes the reference too. */
char *json_as_text(json_t *value);

#endif
