/* Work that no client waits for: syncs, and ending filters and transfers whose time has come. */
#ifndef UPKEEP_H
#define UPKEEP_H

#include "common/message.h"

enum status upkeep_start(void);
void upkeep_stop(void);

#endif
