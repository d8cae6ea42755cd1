#define Py_LIMITED_API 0x03080000
#include <Python.h>

#ifdef BREAK
#error this cell is broken on purpose
#endif

static PyObject *add(PyObject *self, PyObject *args) {
    long a, b;
    return PyArg_ParseTuple(args, "ll", &a, &b) ? PyLong_FromLong(a + b) : NULL;
}

static PyMethodDef methods[] = {{"add", add, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "adder", NULL, -1, methods};

PyMODINIT_FUNC PyInit_adder(void) { return PyModule_Create(&module); }
