/* Names and marks end up in JSON, metrics and terminals, so they must be plain text. */
#ifndef EVB_TEXT_H
#define EVB_TEXT_H

/* 0 or EVB_INVALID. */
int require_name(const char *name);
int require_mark(const char *mark);

#endif
