/* Calls on a store. All of them may wait for a lock, a disk or a server. */
#include "keys.h"

static const char CAPSULE_NAME[] = "everbloom.store";

int as_store(PyObject *capsule, void *store)
{
    return (*(evb_store **)store = PyCapsule_GetPointer(capsule, CAPSULE_NAME)) != NULL;
}

static void close_store(PyObject *capsule)
{
    evb_store_close(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static PyObject *finish(PyThreadState *thread, int code)
{
    PyEval_RestoreThread(thread);
    return succeeded(code) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *open_store(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *given;
    unsigned flags;
    if (!PyArg_ParseTuple(arguments, "OI", &given, &flags))
        return NULL;
    char *location = NULL;
    if (given != Py_None && PyBytes_AsStringAndSize(given, &location, NULL) != 0)
        return NULL;

    evb_store *store;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_store_open(location, flags, &store);
    PyEval_RestoreThread(thread);
    if (!succeeded(code))
        return NULL;
    PyObject *capsule = PyCapsule_New(store, CAPSULE_NAME, close_store);
    if (!capsule) {
        evb_store_close(store);
        return NULL;
    }
    return Py_BuildValue("NNO", capsule, PyUnicode_DecodeFSDefault(evb_store_location(store)),
                         evb_store_is_local(store) ? Py_False : Py_True);
}

static PyObject *store_format(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    evb_store *store;
    if (!as_store(capsule, (void *)&store))
        return NULL;
    unsigned version;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_store_format(store, &version);
    PyEval_RestoreThread(thread);
    return succeeded(code) ? PyLong_FromUnsignedLong(version) : NULL;
}

static PyObject *store_may_evict(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    evb_store *store;
    if (!as_store(capsule, (void *)&store))
        return NULL;
    bool may_evict;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_store_may_evict(store, &may_evict);
    PyEval_RestoreThread(thread);
    return succeeded(code) ? PyBool_FromLong(may_evict) : NULL;
}

struct listing {
    PyThreadState *thread;
    PyObject *on_filter;
};

/* Takes the reference to `found`, which may be NULL after an error, and releases the GIL. */
static int pass_on(struct listing *listing, PyObject *found)
{
    PyObject *result = PyObject_CallFunction(listing->on_filter, "N", found);
    int code = result ? 0 : PYTHON_FAILED;
    Py_XDECREF(result);
    listing->thread = PyEval_SaveThread();
    return code;
}

static int list_one(void *context, const char *Py_UNUSED(name), const evb_info *info,
                    const char *Py_UNUSED(problem))
{
    if (!info)
        return 0; /* evb_list() returns the problem at the end */
    struct listing *listing = context;
    PyEval_RestoreThread(listing->thread);
    return pass_on(listing, info_as_dict(info));
}

static PyObject *list(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    struct listing listing;
    if (!PyArg_ParseTuple(arguments, "O&O", as_store, &store, &listing.on_filter))
        return NULL;
    listing.thread = PyEval_SaveThread();
    int code = evb_list(store, list_one, &listing);
    return finish(listing.thread, code);
}

/* Names wait as C strings, since taking the GIL back for each could take 5 ms. */
static int gather_name(void *stream, const char *name)
{
    return fwrite(name, strlen(name) + 1, 1, stream) ? 0 : OUT_OF_MEMORY;
}

static PyObject *list_names(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    evb_store *store;
    if (!as_store(capsule, (void *)&store))
        return NULL;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_list_names(store, gather_name, stream);
    PyEval_RestoreThread(thread);
    bool whole = fclose(stream) == 0 && text;
    PyObject *names = succeeded(code || whole ? code : OUT_OF_MEMORY)
                          ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, NULL)
                          : NULL;
    free(text);
    return names;
}

static PyObject *store_totals(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    evb_store *store;
    if (!as_store(capsule, (void *)&store))
        return NULL;
    evb_totals totals = EVB_TOTALS_INIT;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_store_totals(store, &totals);
    PyEval_RestoreThread(thread);
    if (!succeeded(code))
        return NULL;
    return Py_BuildValue("KKKKK", (unsigned long long)totals.filters,
                         (unsigned long long)totals.bytes, (unsigned long long)totals.deadlines,
                         (unsigned long long)totals.mean_deadline_ms,
                         (unsigned long long)totals.names_checksum);
}

static PyObject *store_sync(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    evb_store *store;
    if (!as_store(capsule, (void *)&store))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return finish(thread, evb_store_sync(store));
}

static PyObject *call_with_name(PyObject *arguments, int (*function)(evb_store *, const char *))
{
    evb_store *store;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &name))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return finish(thread, function(store, name));
}

static PyObject *drop(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return call_with_name(arguments, evb_drop);
}

static PyObject *clear(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return call_with_name(arguments, evb_clear);
}

static PyObject *grow(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return call_with_name(arguments, evb_grow);
}

static PyObject *rename_filter(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *old_name, *new_name;
    int replace, keep_deadline;
    if (!PyArg_ParseTuple(arguments, "O&sspp", as_store, &store, &old_name, &new_name, &replace,
                          &keep_deadline))
        return NULL;
    unsigned flags = (replace ? EVB_REPLACE : 0) | (keep_deadline ? EVB_KEEP_DEADLINE : 0);
    PyThreadState *thread = PyEval_SaveThread();
    return finish(thread, evb_rename(store, old_name, new_name, flags));
}

static PyObject *set_deadline(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    unsigned long long deadline_ms;
    unsigned flags;
    if (!PyArg_ParseTuple(arguments, "O&sKI", as_store, &store, &name, &deadline_ms, &flags))
        return NULL;
    bool set;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_set_deadline(store, name, 0, deadline_ms, flags, &set);
    PyEval_RestoreThread(thread);
    return succeeded(code) ? PyBool_FromLong(set) : NULL;
}

static PyObject *clear_deadline(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &name))
        return NULL;
    bool had_one;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_clear_deadline(store, name, &had_one);
    PyEval_RestoreThread(thread);
    return succeeded(code) ? PyBool_FromLong(had_one) : NULL;
}

static PyObject *deadline(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &name))
        return NULL;
    evb_filter *filter;
    uint64_t deadline_ms = 0;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_open(store, name, EVB_OPEN_READ_ONLY, &filter);
    if (!code)
        code = evb_deadline(filter, &deadline_ms);
    (void)evb_close(filter);
    PyEval_RestoreThread(thread);
    return succeeded(code) ? PyLong_FromUnsignedLongLong(deadline_ms) : NULL;
}

static int note_dropped(void *context, const char *name)
{
    struct listing *listing = context;
    PyEval_RestoreThread(listing->thread);
    return pass_on(listing, PyErr_CheckSignals() ? NULL : PyUnicode_FromString(name));
}

static PyObject *drop_due(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    struct listing listing;
    if (!PyArg_ParseTuple(arguments, "O&zO", as_store, &store, &name, &listing.on_filter))
        return NULL;
    listing.thread = PyEval_SaveThread();
    int code = evb_drop_due(store, name, note_dropped, &listing);
    return finish(listing.thread, code);
}

static PyObject *import(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    int fd, replace;
    if (!PyArg_ParseTuple(arguments, "O&sip", as_store, &store, &name, &fd, &replace))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return finish(thread, evb_import(store, name, fd, replace ? EVB_REPLACE : 0));
}

/* import_from(store, name, fd, replace, from, error_rate, keys), where `keys` is a tuple. */
static PyObject *import_from(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    int fd, replace;
    PyObject *objects, *owners = NULL, *result = NULL;
    evb_import_options options = EVB_IMPORT_INIT;
    if (!PyArg_ParseTuple(arguments, "O&sipsdO!", as_store, &store, &name, &fd, &replace,
                          &options.from, &options.error_rate, &PyTuple_Type, &objects))
        return NULL;
    options.key_count = (size_t)PyTuple_Size(objects);
    evb_key *keys = PyMem_Calloc(options.key_count, sizeof *keys);
    if (!keys)
        return PyErr_NoMemory();
    options.keys = keys;
    bool ok = true;
    for (size_t i = 0; ok && i < options.key_count; i++)
        ok = as_key(PyTuple_GetItem(objects, (Py_ssize_t)i), &keys[i], &owners);
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        result =
            finish(thread, evb_import_from(store, name, fd, &options, replace ? EVB_REPLACE : 0));
    }
    Py_XDECREF(owners);
    PyMem_Free(keys);
    return result;
}

static PyObject *mirror(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *directory;
    if (!PyArg_ParseTuple(arguments, "O&y", as_store, &store, &directory))
        return NULL;
    uint64_t written;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_mirror(store, directory, &written);
    PyEval_RestoreThread(thread);
    return succeeded(code) ? PyLong_FromUnsignedLongLong(written) : NULL;
}

/* Findings wait as pairs of C strings: the library may hold a lock, so no Python code may run. */
static void gather_finding(void *stream, const char *name, const char *message)
{
    (void)fprintf(stream, "%s%c%s%c", name ? name : "", 0, message, 0);
}

/* examine(store, name, repair) returns the findings, or hangs them on its exception. */
static PyObject *examine(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    evb_store *store;
    const char *name;
    int repair;
    if (!PyArg_ParseTuple(arguments, "O&zp", as_store, &store, &name, &repair))
        return NULL;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    int code = repair ? evb_repair(store, gather_finding, stream)
                      : evb_verify(store, name, gather_finding, stream);
    PyEval_RestoreThread(thread);
    bool whole = !ferror(stream);
    whole &= fclose(stream) == 0 && text;
    PyObject *findings =
        whole ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "backslashreplace") : PyErr_NoMemory();
    free(text);
    return !findings || succeeded(code) ? findings : fail_with_results(findings);
}

PyMethodDef store_functions[] = {
    {"open_store", open_store, METH_VARARGS, NULL},
    {"store_may_evict", store_may_evict, METH_O, NULL},
    {"store_format", store_format, METH_O, NULL},
    {"list_filters", list, METH_VARARGS, NULL},
    {"list_names", list_names, METH_O, NULL},
    {"store_totals", store_totals, METH_O, NULL},
    {"store_sync", store_sync, METH_O, NULL},
    {"drop", drop, METH_VARARGS, NULL},
    {"clear", clear, METH_VARARGS, NULL},
    {"grow", grow, METH_VARARGS, NULL},
    {"rename", rename_filter, METH_VARARGS, NULL},
    {"set_deadline", set_deadline, METH_VARARGS, NULL},
    {"clear_deadline", clear_deadline, METH_VARARGS, NULL},
    {"deadline", deadline, METH_VARARGS, NULL},
    {"drop_due", drop_due, METH_VARARGS, NULL},
    {"import_", import, METH_VARARGS, NULL},
    {"import_from", import_from, METH_VARARGS, NULL},
    {"mirror", mirror, METH_VARARGS, NULL},
    {"examine", examine, METH_VARARGS, NULL},
    {0},
};
