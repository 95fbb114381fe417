/* The calls of Filter that take keys. */
#include "keys.h"

typedef int batch_call(evb_filter *, const evb_key *, size_t, bool *);

enum {
    MOST_ADDS_BETWEEN_RECOUNTS = 1024
};

void raise_type_error(const char *format, PyObject *object)
{
    PyObject *name = PyObject_GetAttrString((PyObject *)Py_TYPE(object), "__name__");
    if (name)
        PyErr_Format(PyExc_TypeError, format, name);
    Py_XDECREF(name);
}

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

static bool warn_of_overflow(PyObject *self)
{
    PyObject *result = PyObject_CallMethod(self, "_warn_of_overflow", NULL);
    Py_XDECREF(result);
    return result != NULL;
}

static int filter_contains(PyObject *self, PyObject *key)
{
    return call_with_key((struct handle *)self, key, evb_check);
}

static PyObject *filter_add(PyObject *self, PyObject *key)
{
    struct handle *handle = (struct handle *)self;
    int is_new = call_with_key(handle, key, evb_add);
    if (is_new >= 0 && overflowed(handle, (size_t)is_new, 1) && !warn_of_overflow(self))
        return NULL;
    return as_bool(is_new);
}

static PyObject *filter_remove(PyObject *self, PyObject *key)
{
    return as_bool(call_with_key((struct handle *)self, key, evb_remove));
}

/* ---- Batches ---- */

/* Returns a list of the call's answers. `objects` is a tuple, so no thread can free a key. */
static PyObject *call_with_tuple(struct handle *handle, PyObject *objects, batch_call *call,
                                 evb_key *keys, size_t count)
{
    bool *answers = (bool *)(keys + count);
    for (size_t i = 0; i < count; i++)
        if (!as_key(PyTuple_GetItem(objects, (Py_ssize_t)i), &keys[i]))
            return NULL;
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
    if (ok && call == evb_add_many && overflowed(handle, yeses, count))
        ok = warn_of_overflow((PyObject *)handle);
    return ok ? results : fail_with_results(results);
}

static PyObject *call_with_batch(PyObject *self, PyObject *iterable, batch_call *call)
{
    if (is_text(iterable) || PyBytes_Check(iterable) || PyByteArray_Check(iterable)) {
        raise_type_error("expected an iterable of keys, not one %S; put it in a list", iterable);
        return NULL;
    }
    PyObject *objects = PySequence_Tuple(iterable);
    if (!objects)
        return NULL;
    size_t count = (size_t)PyTuple_Size(objects);
    evb_key *keys = PyMem_Calloc(count, sizeof(evb_key) + sizeof(bool));
    PyObject *results = keys ? call_with_tuple((struct handle *)self, objects, call, keys, count)
                             : PyErr_NoMemory();
    PyMem_Free(keys);
    Py_DECREF(objects);
    return results;
}

#define BATCH_METHOD(name)                                                                         \
    static PyObject *filter_##name(PyObject *self, PyObject *keys)                                 \
    {                                                                                              \
        return call_with_batch(self, keys, evb_##name);                                            \
    }

BATCH_METHOD(add_many)
BATCH_METHOD(check_many)
BATCH_METHOD(remove_many)
BATCH_METHOD(allow_add)
BATCH_METHOD(allow_remove)

#define METHOD(name, argument, text)                                                               \
    {                                                                                              \
#name, filter_##name, METH_O, #name "($self, " argument ", /)\n--\n\n" text                \
    }

static PyMethodDef filter_methods[] = {
    METHOD(add, "key", "Add a key. True if it is new, for one caller at most."),
    METHOD(remove, "key", "Undo one add in a counting filter. False if the key was absent."),
    METHOD(add_many, "keys", "add() each key in order, and return the answers."),
    METHOD(check_many, "keys", "Return `key in self` for each key."),
    METHOD(remove_many, "keys", "remove() each key in order, and return the answers."),
    METHOD(allow_add, "keys", "Make these keys answer absent. True for each not yet allowed."),
    METHOD(allow_remove, "keys", "Take keys off the allow-list. True for each that was on it."),
    {0},
};

static PyType_Slot filter_slots[] = {
    {Py_sq_contains, filter_contains},
    {Py_tp_methods, filter_methods},
    {0},
};

PyType_Spec filter_spec = {"everbloom._core.Filter", sizeof(struct handle), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, filter_slots};
