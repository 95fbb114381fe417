/*
 * Libraries that are loaded on first use, so that a program which needs none of them starts sooner.
 * Each is called through a table of pointers, made from a macro that lists its functions:
 *
 *     #define FOO_CALLS(CALL) CALL(foo_open) CALL(foo_close)
 *     static struct { FOO_CALLS(LATE_POINTER) } foo = LATE_TABLE(FOO_CALLS);
 *     ... if (!LATE_LOAD(foo, FOO_CALLS, SONAME_FOO, "a purpose")) foo.foo_open();
 *
 * Without EVB_LOAD_LATE the libraries are linked, and the tables are full from the start.
 */
#ifndef EVB_LATE_H
#define EVB_LATE_H

#include <stddef.h>

#define LATE_POINTER(name) __typeof__(name) *(name);

/* clang-format off */
#ifdef EVB_LOAD_LATE
#define LATE_NAME(name) #name "\0"
#define LATE_TABLE(calls) {0}
#define LATE_LOAD(table, calls, soname, purpose) \
    late_load(&(table), sizeof(table), calls(LATE_NAME), soname, purpose)
#else
#define LATE_ADDRESS(name) name,
#define LATE_TABLE(calls) {calls(LATE_ADDRESS)}
#define LATE_LOAD(table, calls, soname, purpose) 0
#endif
/* clang-format on */

/*
 * Fills the table, unless that has been done. `names` are strings, one after another, as an array
 * of pointers would have to be relocated at every start. The library is never unloaded.
 */
int late_load(void *table, size_t size, const char *names, const char *soname, const char *purpose);

#endif
