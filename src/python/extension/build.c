/* Building a static filter, in one call, so that no half-fed builder outlives a failure. */
#include "keys.h"

/* `objects` is a tuple, so no thread can free a key. */
static bool add_batch(evb_builder *builder, PyObject *objects)
{
    Py_ssize_t count = PyTuple_Size(objects);
    if (count < 0)
        return false;
    evb_key *keys = PyMem_Calloc((size_t)count, sizeof *keys);
    bool ok = keys || PyErr_NoMemory();
    for (Py_ssize_t i = 0; keys && ok && i < count; i++)
        ok = as_key(PyTuple_GetItem(objects, i), &keys[i]);
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        int code = evb_builder_add(builder, keys, (size_t)count);
        PyEval_RestoreThread(thread);
        ok = succeeded(code);
    }
    PyMem_Free(keys);
    return ok;
}

static bool add_batches(evb_builder *builder, PyObject *batches)
{
    bool ok = true;
    for (PyObject *batch; ok && (batch = PyIter_Next(batches));) {
        ok = add_batch(builder, batch) && PyErr_CheckSignals() == 0;
        Py_DECREF(batch);
    }
    return ok && !PyErr_Occurred();
}

static int check_signals(void *context, const evb_build_state *Py_UNUSED(state))
{
    PyThreadState **thread = (PyThreadState **)context;
    PyEval_RestoreThread(*thread);
    int code = PyErr_CheckSignals() == 0 ? 0 : PYTHON_FAILED;
    *thread = PyEval_SaveThread();
    return code;
}

static bool finish_build(evb_builder *builder, unsigned threads)
{
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_builder_finish(builder, threads, check_signals, (void *)&thread);
    PyEval_RestoreThread(thread);
    return code != PYTHON_FAILED && succeeded(code);
}

PyObject *build_from_batches(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    PyObject *given, *sizing;
    unsigned long long buffer_bytes;
    int replace;
    unsigned threads;
    evb_options options = EVB_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&sOOKpI", as_store, &store, &name, &given, &sizing,
                          &buffer_bytes, &replace, &threads) ||
        !unpack_options(sizing, &options))
        return NULL;
    PyObject *batches = PyObject_GetIter(given);
    if (!batches)
        return NULL;

    evb_builder *builder = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int code =
        evb_builder_open(store, name, &options, buffer_bytes, replace ? EVB_REPLACE : 0, &builder);
    PyEval_RestoreThread(thread);
    bool ok = succeeded(code) && add_batches(builder, batches) && finish_build(builder, threads);
    thread = PyEval_SaveThread();
    evb_builder_close(builder);
    PyEval_RestoreThread(thread);
    Py_DECREF(batches);
    return ok ? Py_NewRef(Py_None) : NULL;
}
