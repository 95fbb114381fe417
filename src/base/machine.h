/* What this machine, or this container, has. The sizes are read once. */
#ifndef EVB_MACHINE_H
#define EVB_MACHINE_H

#include <stdint.h>

/* Physical memory, or the control group's limit if that is lower. */
uint64_t machine_memory_bytes(void);

/* The size past which the kernel writes a file back as fast as scattered adds dirty it. */
uint64_t machine_cliff_bytes(void);

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* An odd number that changes at every boot, and is the same in every container. 0 if hidden. */
int machine_boot(uint64_t *boot);

#endif
