//! Reads and normalises wheels.
