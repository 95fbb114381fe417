/* `in` and add() by pybloom_live's conventions, over a Filter. */
#include "keys.h"

#include <structmember.h>

struct compat {
    PyObject ob_base;
    struct handle *handle;
};

static struct handle *handle_of(PyObject *self)
{
    struct handle *handle = ((struct compat *)self)->handle;
    if (!handle)
        PyErr_SetString(PyExc_ValueError, "the filter's __init__() was not called");
    return handle;
}

static inline int call_with_str(struct handle *handle, PyObject *object, key_call *call)
{
    if (is_text(object))
        return call_with_key(handle, object, call);
    PyObject *text = PyObject_Str(object);
    int answer = text ? call_with_key(handle, text, call) : -1;
    Py_XDECREF(text);
    return answer;
}

static int compat_contains(PyObject *self, PyObject *key)
{
    struct handle *handle = handle_of(self);
    return handle ? call_with_str(handle, key, evb_check) : -1;
}

/* Returns whether the key was there already, or -1. */
static inline int compat_add_key(PyObject *self, PyObject *key)
{
    struct handle *handle = handle_of(self);
    if (!handle)
        return -1;
    if (handle->over_capacity || handle->until_recount <= 0)
        refresh_count(handle);
    if (handle->over_capacity) {
        PyErr_SetString(PyExc_IndexError, "BloomFilter is at capacity");
        return -1;
    }
    /* A dynamic filter may have taken the name, and pybloom_live never counts a repeat. */
    int is_new = call_with_str(handle, key, handle->add_once);
    handle->until_recount -= is_new > 0;
    return is_new < 0 ? -1 : !is_new;
}

static PyObject *compat_add_in_full(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                                    PyObject *names)
{
    static char *parameters[] = {"key", "skip_check", NULL};
    PyObject *positional = PyTuple_New(count);
    PyObject *named = positional ? PyDict_New() : NULL;
    bool ok = named != NULL;
    for (Py_ssize_t i = 0; ok && i < count; i++)
        PyTuple_SetItem(positional, i, Py_NewRef(arguments[i]));
    for (Py_ssize_t i = 0; ok && names && i < PyTuple_Size(names); i++)
        ok = PyDict_SetItem(named, PyTuple_GetItem(names, i), arguments[count + i]) == 0;

    PyObject *key;
    int skip_check = 0;
    ok = ok &&
         PyArg_ParseTupleAndKeywords(positional, named, "O|p:add", parameters, &key, &skip_check);
    int present = ok ? compat_add_key(self, key) : -1;
    Py_XDECREF(positional);
    Py_XDECREF(named);
    return as_bool(present > 0 && skip_check ? 0 : present);
}

static PyObject *compat_add(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *names)
{
    if (count == 1 && !names)
        return as_bool(compat_add_key(self, arguments[0]));
    return compat_add_in_full(self, arguments, count, names);
}

/* Only once, because a call without the GIL relies on this object to keep its handle alive. */
static PyObject *compat_bind(PyObject *self, PyObject *filter)
{
    struct compat *compat = (struct compat *)self;
    if (compat->handle || !PyObject_TypeCheck(filter, filter_type))
        return PyErr_Format(PyExc_TypeError, "a filter can be initialised only once");
    compat->handle = (struct handle *)Py_NewRef(filter);
    return Py_NewRef(Py_None);
}

static void compat_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF((PyObject *)((struct compat *)self)->handle);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyMethodDef compat_methods[] = {
    {"add", (PyCFunction)(void (*)(void))compat_add, METH_FASTCALL | METH_KEYWORDS,
     "add($self, key, skip_check=False)\n--\n\nAdd str(key). True if it was there already."},
    {"_bind", compat_bind, METH_O, NULL},
    {0},
};

static PyMemberDef compat_members[] = {
    {"filter", T_OBJECT_EX, offsetof(struct compat, handle), READONLY,
     "The everbloom.Filter underneath."},
    {0},
};

static PyType_Slot compat_slots[] = {
    {Py_tp_new, PyType_GenericNew},    {Py_tp_dealloc, compat_dealloc},
    {Py_sq_contains, compat_contains}, {Py_tp_methods, compat_methods},
    {Py_tp_members, compat_members},   {0},
};

PyType_Spec compat_spec = {"everbloom._core.Compat", sizeof(struct compat), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, compat_slots};
