/* Everything that goes to standard error. Safe from any thread. */
#ifndef MESSAGE_H
#define MESSAGE_H

enum status {
    STATUS_OK = 0,
    STATUS_NO = 1, /* check matched nothing, or verify found damage */
    STATUS_ERROR = 2
};

/* One line after the program's name, without control characters or the password of any URL. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

#define fail(...) (say(__VA_ARGS__), STATUS_ERROR)

/* Turns a library call's result into a status, and tells the user about a failure. */
enum status status_of(int code);

static inline enum status worse(enum status a, enum status b)
{
    return a > b ? a : b;
}

/* A line that the next one, or any message, overwrites. NULL erases it. For terminals only. */
void show_progress(const char *text);

#endif
