#include "redis/net/parser.h"

struct hiredis_calls hiredis = LATE_TABLE(HIREDIS_CALLS);

int parser_load(void)
{
    return LATE_LOAD(hiredis, HIREDIS_CALLS, SONAME_HIREDIS, "a Redis store");
}
