/*
 * A call with one key, inline because every nanosecond of it shows.
 *
 * In a local filter it costs less than releasing the GIL would, so it keeps the GIL, which also
 * holds off close().
 */
#ifndef EVB_PYTHON_KEYS_H
#define EVB_PYTHON_KEYS_H

#include "extension.h"

typedef int key_call(evb_filter *, const void *, size_t, bool *);

/* `format` has a %S for the name of the object's type. */
void raise_type_error(const char *format, PyObject *object);

/* Brings over_capacity up to date, and sets until_recount. */
void refresh_count(struct handle *handle);

static inline bool is_text(PyObject *object)
{
    return PyUnicode_CheckExact(object) || PyUnicode_Check(object);
}

/* The bytes belong to `object`, and never change. */
static inline bool as_key(PyObject *object, evb_key *key)
{
    Py_ssize_t size = 0;
    char *bytes = NULL;
    if (!PyBytes_CheckExact(object) && is_text(object)) {
        key->data = PyUnicode_AsUTF8AndSize(object, &size);
    } else {
        if (PyBytes_AsStringAndSize(object, &bytes, &size) != 0) {
            PyErr_Clear();
            raise_type_error("a key must be str or bytes, not %S", object);
        }
        key->data = bytes;
    }
    key->size = (size_t)size;
    return key->data != NULL;
}

/* Returns the call's answer, or -1. */
static inline int call_with_key(struct handle *handle, PyObject *object, key_call *call)
{
    evb_key key;
    bool answer;
    if (!as_key(object, &key))
        return -1;
    if (handle->open && !handle->remote) {
        int code = call(handle->filter, key.data, key.size, &answer);
        return !code || succeeded(code) ? answer : -1;
    }
    PyThreadState *thread = begin_call(handle);
    if (!thread || !end_call(handle, thread, call(handle->filter, key.data, key.size, &answer)))
        return -1;
    return answer;
}

static inline PyObject *as_bool(int answer)
{
    if (answer < 0)
        return NULL;
    PyObject *result = answer ? Py_True : Py_False;
    Py_INCREF(result);
    return result;
}

#endif
