#include "scene.h"

#include <stdarg.h>

#include "support/support.h"

static char scene_text[1024];

void set_scene(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(scene_text, sizeof scene_text, format, arguments);
    va_end(arguments);
}

const char *scene(void)
{
    return scene_text;
}

void require_in_scene(const char *call, int code)
{
    REQUIRE(!code, "%s: %s gave %d: %s", scene(), call, code, evb_last_error());
}
