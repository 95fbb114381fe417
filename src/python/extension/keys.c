/* The calls of Filter that take keys. */
#include "keys.h"

#include "column.h"

#include <math.h>

typedef int batch_call(evb_filter *, const evb_key *, size_t, bool *);

enum {
    MOST_ADDS_BETWEEN_RECOUNTS = 1024
};

/*
 * Counting on every add would slow it, so the next count comes sooner the less room is left: a
 * lone writer notices the very key that passes the capacity. A failure is left for the next call
 * to report, as the add before this one must still give its answer.
 */
void refresh_count(struct handle *handle)
{
    uint64_t count;
    bool over;
    if (!handle->open)
        return;
    PyThreadState *thread = handle->remote ? begin_call(handle) : NULL;
    int code = evb_count(handle->filter, &count, &over);
    if (thread)
        end_call(handle, thread, 0);
    if (code)
        return;
    uint64_t room = count <= handle->capacity ? handle->capacity - count : handle->capacity;
    if (handle->dynamic) /* it is never full, and its capacity may be 0 */
        room = UINT64_MAX;
    handle->until_recount = (int64_t)Py_MIN(room / 16 + 1, MOST_ADDS_BETWEEN_RECOUNTS);
    handle->over_capacity = over;
}

/* True if these adds were found to have taken the filter past its capacity. */
static inline bool overflowed(struct handle *handle, size_t new_keys, size_t keys)
{
    handle->until_recount -= (int64_t)(handle->counts_repeats ? keys : new_keys);
    if (handle->until_recount > 0)
        return false;
    bool was_over = handle->over_capacity;
    refresh_count(handle);
    return handle->over_capacity && !was_over;
}

static bool warn_of_overflow(PyObject *self, int stacklevel)
{
    PyObject *result = PyObject_CallMethod(self, "_warn_of_overflow", "i", stacklevel);
    Py_XDECREF(result);
    return result != NULL;
}

static int filter_contains(PyObject *self, PyObject *key)
{
    return call_with_key((struct handle *)self, key, evb_check);
}

static inline __attribute__((always_inline)) PyObject *add_with(PyObject *self, PyObject *key,
                                                                key_call *add)
{
    struct handle *handle = (struct handle *)self;
    int is_new = call_with_key(handle, key, add);
    if (is_new >= 0 && overflowed(handle, (size_t)is_new, 1) && !warn_of_overflow(self, 1))
        return NULL;
    return as_bool(is_new);
}

static PyObject *filter_add(PyObject *self, PyObject *key)
{
    return add_with(self, key, evb_add);
}

static PyObject *filter_add_if_absent(PyObject *self, PyObject *key)
{
    return add_with(self, key, evb_add_if_absent);
}

static PyObject *filter_remove(PyObject *self, PyObject *key)
{
    return as_bool(call_with_key((struct handle *)self, key, evb_remove));
}

/* What urlparse() returns is a tuple, which as a key would have no host. */
static bool require_host_text(PyObject *object)
{
    if (is_text(object) || PyBytes_Check(object))
        return true;
    raise_type_error("a host or URL must be str or bytes, not %S", object);
    return false;
}

static PyObject *filter_check_host(PyObject *self, PyObject *text)
{
    return require_host_text(text)
               ? as_bool(call_with_key((struct handle *)self, text, evb_check_host))
               : NULL;
}

PyObject *host_name(PyObject *Py_UNUSED(module), PyObject *text)
{
    evb_key key;
    PyObject *owners = NULL;
    char name[EVB_MAX_HOST + 1];
    bool ok = require_host_text(text) && as_key(text, &key, &owners) &&
              succeeded(evb_host_name(key.data, key.size, name));
    Py_XDECREF(owners);
    return ok ? PyUnicode_FromString(name) : NULL;
}

/* ---- Batches ---- */

static int check_hosts(evb_filter *filter, const evb_key *texts, size_t count, bool *present)
{
    return evb_check_hosts(filter, texts, count, present, NULL);
}

/* Returns a list of the call's answers. `objects` is a tuple, so no thread can free a key. */
static PyObject *call_with_tuple(struct handle *handle, PyObject *objects, batch_call *call,
                                 evb_key *keys, size_t count, PyObject **owners)
{
    bool *answers = (bool *)(keys + count);
    for (size_t i = 0; i < count; i++) {
        PyObject *object = PyTuple_GetItem(objects, (Py_ssize_t)i);
        if ((call == check_hosts && !require_host_text(object)) ||
            !as_key(object, &keys[i], owners))
            return NULL;
    }
    PyObject *results = PyList_New((Py_ssize_t)count); /* first, so no won key goes unreported */
    PyThreadState *thread = results ? begin_call(handle) : NULL;
    if (!thread) {
        Py_XDECREF(results);
        return NULL;
    }
    bool ok = end_call(handle, thread, call(handle->filter, keys, count, answers));

    size_t yeses = 0;
    for (size_t i = 0; i < count; i++) {
        PyList_SetItem(results, (Py_ssize_t)i, as_bool(answers[i]));
        yeses += answers[i];
    }
    bool adding = call == evb_add_many || call == evb_add_many_if_absent;
    if (ok && adding && overflowed(handle, yeses, count))
        ok = warn_of_overflow((PyObject *)handle, 1);
    return ok ? results : fail_with_results(results);
}

/* Its items are integers, but whoever passes it means them as one key. */
static bool is_view_of_bytes(PyObject *object)
{
    PyObject *format = PyMemoryView_Check(object) ? PyObject_GetAttrString(object, "format") : NULL;
    bool bytes = format && PyUnicode_CompareWithASCIIString(format, "B") == 0;
    Py_XDECREF(format);
    return bytes;
}

bool require_batch(PyObject *iterable)
{
    if (is_text(iterable) || PyBytes_Check(iterable) || PyByteArray_Check(iterable) ||
        is_view_of_bytes(iterable))
        raise_type_error("expected an iterable of keys, not one %S; put it in a list", iterable);
    return !PyErr_Occurred();
}

static PyObject *call_with_batch(PyObject *self, PyObject *iterable, batch_call *call)
{
    if (!require_batch(iterable))
        return NULL;
    PyObject *objects = PySequence_Tuple(iterable);
    if (!objects)
        return NULL;
    size_t count = (size_t)PyTuple_Size(objects);
    evb_key *keys = PyMem_Calloc(count, sizeof(evb_key) + sizeof(bool));
    PyObject *owners = NULL;
    PyObject *results =
        keys ? call_with_tuple((struct handle *)self, objects, call, keys, count, &owners)
             : PyErr_NoMemory();
    PyMem_Free(keys);
    Py_XDECREF(owners);
    Py_DECREF(objects);
    return results;
}

static PyObject *filter_check_hosts(PyObject *self, PyObject *texts)
{
    return call_with_batch(self, texts, check_hosts);
}

#define BATCH_METHOD(name)                                                                         \
    static PyObject *filter_##name(PyObject *self, PyObject *keys)                                 \
    {                                                                                              \
        return call_with_batch(self, keys, evb_##name);                                            \
    }

BATCH_METHOD(add_many)
BATCH_METHOD(add_many_if_absent)
BATCH_METHOD(check_many)
BATCH_METHOD(remove_many)
BATCH_METHOD(allow_add)
BATCH_METHOD(allow_remove)

/* ---- A key's count ---- */

/* No number of removes takes a stuck key out, and infinity compares accordingly. */
static PyObject *as_count(unsigned times)
{
    return times == EVB_STUCK ? PyFloat_FromDouble(INFINITY) : PyLong_FromUnsignedLong(times);
}

static PyObject *filter_key_count(PyObject *self, PyObject *object)
{
    struct handle *handle = (struct handle *)self;
    evb_key key;
    unsigned times = 0;
    PyObject *owners = NULL;
    bool ok = as_key(object, &key, &owners) && require_open(handle);
    if (ok) {
        PyThreadState *thread = handle->remote ? begin_call(handle) : NULL;
        int code = evb_key_count(handle->filter, key.data, key.size, &times);
        ok = thread ? end_call(handle, thread, code) : succeeded(code);
    }
    Py_XDECREF(owners);
    return ok ? as_count(times) : NULL;
}

static PyObject *count_tuple(struct handle *handle, PyObject *objects, evb_key *keys, size_t count,
                             PyObject **owners)
{
    unsigned *times = (unsigned *)(keys + count);
    for (size_t i = 0; i < count; i++)
        if (!as_key(PyTuple_GetItem(objects, (Py_ssize_t)i), &keys[i], owners))
            return NULL;
    PyThreadState *thread = begin_call(handle);
    if (!thread || !end_call(handle, thread, evb_key_counts(handle->filter, keys, count, times)))
        return NULL;
    PyObject *results = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; results && i < count; i++) {
        PyObject *number = as_count(times[i]);
        if (!number || PyList_SetItem(results, (Py_ssize_t)i, number) != 0)
            Py_CLEAR(results);
    }
    return results;
}

static PyObject *filter_key_counts(PyObject *self, PyObject *iterable)
{
    PyObject *objects = require_batch(iterable) ? PySequence_Tuple(iterable) : NULL;
    if (!objects)
        return NULL;
    size_t count = (size_t)PyTuple_Size(objects);
    evb_key *keys = PyMem_Calloc(count, sizeof(evb_key) + sizeof(unsigned));
    PyObject *owners = NULL;
    PyObject *results =
        keys ? count_tuple((struct handle *)self, objects, keys, count, &owners) : PyErr_NoMemory();
    PyMem_Free(keys);
    Py_XDECREF(owners);
    Py_DECREF(objects);
    return results;
}

/* ---- Columns ---- */

static int add_block(void *filter, const evb_key *keys, size_t count, bool *is_new)
{
    return evb_add_many(filter, keys, count, is_new);
}

static int add_block_if_absent(void *filter, const evb_key *keys, size_t count, bool *is_new)
{
    return evb_add_many_if_absent(filter, keys, count, is_new);
}

static bool adds_overflowed(struct handle *handle, const uint8_t *answers, size_t rows)
{
    size_t new_keys = 0;
    for (size_t i = 0; i < rows; i++)
        new_keys += answers[i] & 1;
    return overflowed(handle, new_keys, rows);
}

/* Returns a bytearray of answers. With no `add`, it checks. */
static PyObject *call_with_column(struct handle *handle, const struct column *column,
                                  block_call *add)
{
    bool adding = add != NULL;
    size_t rows = column->rows;
    PyObject *results = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)rows);
    uint8_t *answers = results ? (uint8_t *)PyByteArray_AsString(results) : NULL;
    PyThreadState *thread = answers ? begin_call(handle) : NULL;
    if (!thread) {
        Py_XDECREF(results);
        return NULL;
    }
    int code = adding ? feed_rows(column, 0, rows, add, handle->filter, answers)
                      : check_column(handle, column, answers);
    if (code && !adding) /* a failed check never answers "absent" */
        memset(answers, true, rows);
    bool ok = end_call(handle, thread, code);
    if (ok && adding && adds_overflowed(handle, answers, rows))
        ok = warn_of_overflow((PyObject *)handle, 3);
    return ok ? results : fail_with_results(results);
}

static PyObject *filter_ask_column(PyObject *self, PyObject *arguments)
{
    PyObject *source;
    int adding, if_absent;
    struct column column;
    if (!PyArg_ParseTuple(arguments, "Opp", &source, &adding, &if_absent))
        return NULL;
    block_call *add = if_absent ? add_block_if_absent : add_block;
    PyObject *results = open_column(source, &column)
                            ? call_with_column((struct handle *)self, &column, adding ? add : NULL)
                            : NULL;
    close_column(&column);
    return results;
}

#define METHOD(name, argument, text)                                                               \
    {                                                                                              \
#name, filter_##name, METH_O, #name "($self, " argument ", /)\n--\n\n" text                \
    }

static PyMethodDef filter_methods[] = {
    METHOD(add, "key",
           "Add a key, and return True if it was new. If several callers add the same key at once, "
           "at most one gets True."),
    METHOD(add_if_absent, "key",
           "Add a key unless it is present, and return True if it was new. Unlike add(), this does "
           "not count a repeat in a dynamic filter."),
    METHOD(remove, "key",
           "Undo one add in a dynamic or counting filter, and return False if the key was absent. "
           "Removing a key that was never added can make another absent."),
    METHOD(key_count, "key",
           "Return how often a key was added and not removed, in a dynamic or counting filter. "
           "math.inf means too often to count: that key can no longer be removed."),
    METHOD(add_many, "keys", "add() each key in order, and return the answers."),
    METHOD(add_many_if_absent, "keys", "add_if_absent() each key in order; return the answers."),
    METHOD(key_counts, "keys", "Return key_count() for each key."),
    METHOD(check_many, "keys", "Return `key in self` for each key."),
    METHOD(check_host, "text", "True if a URL's host, or any parent domain of it, is present."),
    METHOD(check_hosts, "texts", "Return check_host() for each host name or URL."),
    METHOD(remove_many, "keys", "remove() each key in order, and return the answers."),
    METHOD(allow_add, "keys",
           "Put known false positives on the allow-list, so that they are reported as absent. "
           "Return True for each that was not on it yet."),
    METHOD(allow_remove, "keys", "Take keys off the allow-list. True for each that was on it."),
    {"_ask_column", filter_ask_column, METH_VARARGS, NULL},
    {"_load", load_from_sources, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot filter_slots[] = {
    {Py_sq_contains, filter_contains},
    {Py_tp_methods, filter_methods},
    {0},
};

PyType_Spec filter_spec = {"everbloom._core.Filter", sizeof(struct handle), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, filter_slots};
