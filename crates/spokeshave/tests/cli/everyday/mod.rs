//! Tests that need only Rust, git, a C compiler and Python.
