#include <Python.h>

#include <charconv>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>

// The old libstdc++ throws from `stoi`, and only the new one can print a double with `to_chars`.
static PyObject *greet(PyObject *, PyObject *argument) {
    const char *text = PyUnicode_AsUTF8(argument);
    if (!text) return nullptr;
    try {
        char half[32] = {};
        std::to_chars(half, half + 31, std::stoi(text) / 2.0);
        std::ostringstream greeting;
        greeting << std::string("hello ") << half;
        std::cout << greeting.str() << std::endl;
        Py_RETURN_NONE;
    } catch (const std::invalid_argument &) {
        std::cout << "caught" << std::endl;
        Py_RETURN_NONE;
    }
}

static PyMethodDef methods[] = {{"greet", greet, METH_O, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "greeter", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_greeter() { return PyModule_Create(&module); }
