//! The pipeline from recipe to wheel, and the compiler shim.
