/* Said with every failure, to tell which case it was. */
#ifndef CRASH_SCENE_H
#define CRASH_SCENE_H

void set_scene(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *scene(void);

#define OK_IN_SCENE(call) require_in_scene(#call, call)
void require_in_scene(const char *call, int code);

#endif
