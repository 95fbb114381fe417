/* hiredis, which parses the replies. Opening a pool loads it. */
#ifndef EVB_REDIS_PARSER_H
#define EVB_REDIS_PARSER_H

#include <hiredis.h>

#include "base/late.h"

#define HIREDIS_CALLS(CALL)                                                                        \
    CALL(freeReplyObject)                                                                          \
    CALL(redisReaderCreate)                                                                        \
    CALL(redisReaderFeed)                                                                          \
    CALL(redisReaderFree)                                                                          \
    CALL(redisReaderGetReply)

extern struct hiredis_calls {
    HIREDIS_CALLS(LATE_POINTER)
} hiredis;

int parser_load(void);

#endif
