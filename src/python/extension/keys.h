/*
 * A call with one key, inline because every nanosecond of it shows.
 *
 * In a local filter it costs less than releasing the GIL would, so it keeps the GIL, which also
 * holds off close().
 */
#ifndef EVB_PYTHON_KEYS_H
#define EVB_PYTHON_KEYS_H

#include "extension.h"

/* Brings over_capacity up to date, and sets until_recount. */
void refresh_count(struct handle *handle);

static inline bool is_text(PyObject *object)
{
    return PyUnicode_CheckExact(object) || PyUnicode_Check(object);
}

/* Raises TypeError for one key where an iterable of them belongs. */
bool require_batch(PyObject *iterable);

/* as_key() for what is not plainly str or bytes. */
bool encode_key(PyObject *object, evb_key *key, PyObject **owners);

/* The bytes never change. They belong to `object` or to the list `owners`, made if it is NULL. */
static inline bool as_key(PyObject *object, evb_key *key, PyObject **owners)
{
    Py_ssize_t size = 0;
    char *bytes = NULL;
    if (PyBytes_CheckExact(object)) {
        PyBytes_AsStringAndSize(object, &bytes, &size);
        key->data = bytes;
    } else if (is_text(object)) {
        key->data = PyUnicode_AsUTF8AndSize(object, &size);
    } else {
        return encode_key(object, key, owners);
    }
    key->size = (size_t)size;
    return key->data != NULL;
}

static inline int call_with_bytes(struct handle *handle, evb_key key, key_call *call)
{
    bool answer;
    if (handle->open && !handle->remote) {
        int code = call(handle->filter, key.data, key.size, &answer);
        return !code || succeeded(code) ? answer : -1;
    }
    PyThreadState *thread = begin_call(handle);
    if (!thread || !end_call(handle, thread, call(handle->filter, key.data, key.size, &answer)))
        return -1;
    return answer;
}

/* Returns the call's answer, or -1. */
static inline int call_with_key(struct handle *handle, PyObject *object, key_call *call)
{
    evb_key key;
    PyObject *owners = NULL;
    int answer = as_key(object, &key, &owners) ? call_with_bytes(handle, key, call) : -1;
    Py_XDECREF(owners);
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
