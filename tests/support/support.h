/* Everything that a test of the library usually needs. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "keys.h"
#include "many.h"
#include "narrow.h"
#include "stores.h"
#include "suite.h"
#include "workers.h"

#endif
