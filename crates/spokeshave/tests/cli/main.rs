//! Tests through the real binary, with real compilers, pip and uv.
//!
//! The tests of a module that is named after a suite are ignored until `cargo xtask test SUITE` has set up its toolchain.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]
#![cfg_attr(windows, expect(dead_code, reason = "some helpers serve only the tests that need Linux"))]

// Needs only Rust, git, a C compiler and Python, and also runs on Windows.
mod everyday;
mod support;

#[cfg(unix)]
mod authoring;
#[cfg(unix)]
mod cache;
#[cfg(unix)]
mod cuda;
#[cfg(unix)]
mod gate;
#[cfg(unix)]
mod hip;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod json;
#[cfg(unix)]
mod manylinux;
#[cfg(unix)]
mod patched_sdists;
#[cfg(unix)]
mod publish;
#[cfg(unix)]
mod rehearsal;
#[cfg(unix)]
mod released;
#[cfg(unix)]
mod reproduce;
#[cfg(unix)]
mod rocm;
#[cfg(unix)]
mod same_bytes;
#[cfg(unix)]
mod sampling;
#[cfg(unix)]
mod sandbox;
#[cfg(unix)]
mod slow;
#[cfg(unix)]
mod trust;
#[cfg(unix)]
mod windows;
