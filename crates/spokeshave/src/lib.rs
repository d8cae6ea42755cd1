//! Builds reproducible GPU wheels from TOML recipes.
