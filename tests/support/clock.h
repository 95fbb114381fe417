/* The time of day, for programs that link src/libcore.la with -Wl,--wrap=clock_gettime. */
#ifndef TEST_CLOCK_H
#define TEST_CLOCK_H

#include <stdint.h>

/* From now on time moves only by move_clock(), here and in the workers started later. */
void stop_clock(void);
void move_clock(int64_t milliseconds);
/* Each of the next readings moves it too, as if the work between them took this long. */
void hurry_clock(int readings, int64_t milliseconds);
/* `watch` is called just before and just after each reading. */
void watch_clock(void (*watch)(void));
int64_t clock_ms(void);

#endif
