/* Holds all that usually differs between two builds: where its source and Python's headers were, and when. */
#undef NDEBUG
#include <Python.h>

static PyObject *marks(PyObject *self, PyObject *args) {
    return Py_BuildValue("ssi", __FILE__, __DATE__ " " __TIME__, ANSWER);
}

static PyMethodDef methods[] = {{"marks", marks, METH_NOARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "marked", NULL, -1, methods};

PyMODINIT_FUNC PyInit_marked(void) { return PyModule_Create(&module); }
