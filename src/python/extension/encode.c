/* The keys that are not bytes already: integers and tuples. */
#include "keys.h"

/* True is 1 to Python and "true" to JSON, so it is no key. NumPy 1 lets its own be an index too. */
static bool is_integer(PyObject *object)
{
    if (PyLong_Check(object))
        return !PyBool_Check(object);
    if (!PyIndex_Check(object))
        return false;
    PyObject *name = PyObject_GetAttrString((PyObject *)Py_TYPE(object), "__name__");
    bool integer = name && PyUnicode_CompareWithASCIIString(name, "bool") != 0 &&
                   PyUnicode_CompareWithASCIIString(name, "bool_") != 0;
    Py_XDECREF(name);
    return integer;
}

static PyObject *encode_part(PyObject *object, const char *refusal)
{
    if (PyBytes_Check(object))
        return Py_NewRef(object);
    if (is_text(object))
        return PyUnicode_AsUTF8String(object);
    if (!is_integer(object)) {
        raise_type_error(refusal, object);
        return NULL;
    }
    PyObject *text = PyNumber_ToBase(object, 10); /* its value, whatever its __str__() says */
    PyObject *bytes = text ? PyUnicode_AsUTF8String(text) : NULL;
    Py_XDECREF(text);
    return bytes;
}

static PyObject *join_parts(PyObject *parts, Py_ssize_t count, Py_ssize_t size)
{
    PyObject *joined = PyBytes_FromStringAndSize(NULL, size);
    char *next = joined ? PyBytes_AsString(joined) : NULL;
    for (Py_ssize_t i = 0; next && i < count; i++) {
        PyObject *part = PyTuple_GetItem(parts, i);
        if (i)
            *next++ = PART_SEPARATOR;
        next = mempcpy(next, PyBytes_AsString(part), (size_t)PyBytes_Size(part));
    }
    return joined;
}

static PyObject *encode_tuple(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple), size = count - 1;
    if (!count)
        return PyErr_Format(PyExc_TypeError, "an empty tuple is not a key");
    PyObject *parts = PyTuple_New(count);
    for (Py_ssize_t i = 0; parts && i < count; i++) {
        PyObject *part = encode_part(PyTuple_GetItem(tuple, i),
                                     "a part of a key must be int, str or bytes, not %S");
        size += part ? PyBytes_Size(part) : 0;
        if (!part || PyTuple_SetItem(parts, i, part) != 0)
            Py_CLEAR(parts);
    }
    PyObject *joined = parts ? join_parts(parts, count, size) : NULL;
    Py_XDECREF(parts);
    return joined;
}

bool encode_key(PyObject *object, evb_key *key, PyObject **owners)
{
    PyObject *bytes = PyTuple_Check(object)
                          ? encode_tuple(object)
                          : encode_part(object, "a key must be int, tuple, str or bytes, not %S");
    if (!bytes)
        return false;
    *key = (evb_key){PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)};
    bool ok = (*owners || (*owners = PyList_New(0))) && PyList_Append(*owners, bytes) == 0;
    Py_DECREF(bytes);
    return ok;
}
