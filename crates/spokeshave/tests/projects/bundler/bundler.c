#include <Python.h>

int answer(void);

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "bundler"};

PyMODINIT_FUNC PyInit_bundler(void) {
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", answer());
  return module;
}
