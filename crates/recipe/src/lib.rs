//! Recipe, toolchain and lock files as types, and the matrix as cells.
