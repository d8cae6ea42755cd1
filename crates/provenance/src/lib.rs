//! The provenance statement and the record inside a wheel.
