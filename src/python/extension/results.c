/* How errors and the library's descriptions become Python objects. */
#include "extension.h"

static PyObject *error_for;

bool load_errors(void)
{
    PyObject *errors = PyImport_ImportModule("everbloom._errors");
    error_for = errors ? PyObject_GetAttrString(errors, "error_for") : NULL;
    Py_XDECREF(errors);
    return error_for != NULL;
}

bool succeeded(int code)
{
    if (!code)
        return true;
    if (code == OUT_OF_MEMORY)
        PyErr_NoMemory();
    if (code < 0)
        return false;
    PyObject *error = PyObject_CallFunction(error_for, "iy", code, evb_last_error());
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return false;
}

PyObject *fail_with_results(PyObject *results)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (PyObject_SetAttrString(error, "results", results) != 0)
        PyErr_Clear();
    Py_DECREF(results);
    PyErr_Restore(type, error, traceback);
    return NULL;
}

void raise_type_error(const char *format, PyObject *object)
{
    PyObject *name = PyObject_GetAttrString((PyObject *)Py_TYPE(object), "__name__");
    if (name)
        PyErr_Format(PyExc_TypeError, format, name);
    Py_XDECREF(name);
}

bool refuse_type(const char *format)
{
    PyObject *errors = PyImport_ImportModule("everbloom._errors");
    PyObject *error = errors ? PyObject_CallMethod(errors, "column_error", "s", format) : NULL;
    if (error)
        PyErr_SetObject(PyExc_TypeError, error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    return false;
}

static PyObject *files_of(const evb_info *info)
{
    PyObject *files = PyTuple_New((Py_ssize_t)info->file_count);
    for (size_t i = 0; files && i < info->file_count; i++) {
        PyObject *path = PyUnicode_DecodeFSDefault(info->files[i]);
        if (!path || PyTuple_SetItem(files, (Py_ssize_t)i, path) != 0)
            Py_CLEAR(files);
    }
    return files;
}

static PyObject *seconds_or_none(uint64_t ms)
{
    return ms ? PyFloat_FromDouble((double)ms / 1000) : Py_NewRef(Py_None);
}

#define INTEGER(field) #field, (unsigned long long)info->field
#define BOOLEAN(name, value) name, (value) ? Py_True : Py_False

PyObject *info_as_dict(const evb_info *info)
{
    /* clang-format off */
    return Py_BuildValue(
        "{sz sz sz  sK sK sK sK sK sK sK sK sK sK  sd sd sd  sO sO sO sO sO sO sO sO sO sO"
        "  sN sN sN sN  sz sd sK sO  sK sK sK}",
        "name", info->name ? info->name : "", "kind", evb_kind_name(info->kind), "mark", info->mark,
        INTEGER(capacity), INTEGER(seed), INTEGER(m), INTEGER(k),
        INTEGER(bytes), INTEGER(count), INTEGER(allowed), INTEGER(estimated_count), INTEGER(added),
        INTEGER(old_part_count),
        "error_rate", info->error_rate, "fill", info->fill,
        "current_error_rate", info->current_error_rate,
        BOOLEAN("compact", info->flags & EVB_COMPACT),
        BOOLEAN("auto_capacity", info->flags & EVB_AUTO_CAPACITY),
        BOOLEAN("grown", info->grown),
        BOOLEAN("fast", info->flags & EVB_FAST),
        BOOLEAN("ignore_case", info->flags & EVB_IGNORE_CASE),
        BOOLEAN("refresh", info->flags & EVB_REFRESH),
        BOOLEAN("unclean", info->unclean),
        BOOLEAN("sync_failed", info->sync_failed),
        BOOLEAN("over_capacity", info->over_capacity),
        BOOLEAN("past_cliff", info->past_cliff),
        "ttl", seconds_or_none(info->ttl_ms), "last_sync", seconds_or_none(info->last_sync_ms),
        "deadline", seconds_or_none(info->deadline_ms), "files", files_of(info),
        "imported_from", info->imported_from, "old_part_error_rate", info->old_part_error_rate,
        INTEGER(old_part_checksum), BOOLEAN("old_part_two_hashes", info->old_part_two_hashes),
        INTEGER(peak_bytes), INTEGER(count_limit), INTEGER(stuck_keys));
    /* clang-format on */
}
