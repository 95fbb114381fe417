/* Building a static filter and bulk loading, each in one call, so that nothing is left half fed. */
#include "column.h"

static int build_block(void *builder, const evb_key *keys, size_t count, bool *Py_UNUSED(answers))
{
    return evb_builder_add(builder, keys, count);
}

static int load_block(void *loader, const evb_key *keys, size_t count, bool *Py_UNUSED(answers))
{
    return evb_loader_add(loader, keys, count);
}

static bool feed_source(PyObject *source, block_call *call, void *target)
{
    struct column column;
    bool ok = open_column(source, &column);
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        int code = feed_rows(&column, 0, column.rows, call, target, NULL);
        PyEval_RestoreThread(thread);
        ok = succeeded(code);
    }
    close_column(&column);
    return ok;
}

static bool feed_sources(PyObject *iterable, block_call *call, void *target)
{
    PyObject *sources = PyObject_GetIter(iterable);
    bool ok = sources != NULL;
    for (PyObject *source; ok && (source = PyIter_Next(sources));) {
        ok = feed_source(source, call, target) && PyErr_CheckSignals() == 0;
        Py_DECREF(source);
    }
    Py_XDECREF(sources);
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
    return succeeded(code);
}

PyObject *build_from_sources(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    PyObject *sources, *sizing;
    unsigned long long buffer_bytes;
    int replace;
    unsigned threads;
    evb_options options = EVB_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&sOOKpI", as_store, &store, &name, &sources, &sizing,
                          &buffer_bytes, &replace, &threads) ||
        !unpack_options(sizing, &options))
        return NULL;

    evb_builder *builder = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int code =
        evb_builder_open(store, name, &options, buffer_bytes, replace ? EVB_REPLACE : 0, &builder);
    PyEval_RestoreThread(thread);
    bool ok = succeeded(code) && feed_sources(sources, build_block, builder) &&
              finish_build(builder, threads);
    thread = PyEval_SaveThread();
    evb_builder_close(builder);
    PyEval_RestoreThread(thread);
    return ok ? Py_NewRef(Py_None) : NULL;
}

PyObject *load_from_sources(PyObject *self, PyObject *arguments)
{
    struct handle *handle = (struct handle *)self;
    PyObject *sources;
    unsigned long long buffer_bytes;
    if (!PyArg_ParseTuple(arguments, "OK", &sources, &buffer_bytes))
        return NULL;
    PyThreadState *thread = begin_call(handle); /* for the whole load, so a close() waits for it */
    if (!thread)
        return NULL;
    evb_loader *loader = NULL;
    int code = evb_loader_open(handle->filter, buffer_bytes, &loader);
    PyEval_RestoreThread(thread);
    bool fed = succeeded(code) && feed_sources(sources, load_block, loader);
    thread = PyEval_SaveThread();
    code = evb_loader_close(loader);
    return end_call(handle, thread, fed ? code : PYTHON_FAILED) ? Py_NewRef(Py_None) : NULL;
}
