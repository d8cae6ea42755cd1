//! The door to the machine: processes, environment, sandbox, downloads and the store.
