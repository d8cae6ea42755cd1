#include <Python.h>
#include <sys/random.h>

void nowhere(void);

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "flawed", NOTE};

PyMODINIT_FUNC PyInit_flawed(void) {
    char byte;
#ifdef UNDEFINED
    nowhere();
#endif
    /* Needs glibc 2.25. */
    return getrandom(&byte, 1, 0) == 1 ? PyModuleDef_Init(&module) : NULL;
}
