//! Toolchain `rocm` on Linux, whose stand-in SDK wraps a real HIP compiler.

mod recipes;
mod sdk;

use super::{
    index::Pages,
    stage::{STABLE, stage},
};
use crate::support::{Shop, lab};

fn on_index(recipes: &[&str], path: &str, style: Pages, args: &[&str]) -> Shop {
    stage(recipes, path, style, &[&["--hip-lab", lab("hip").as_str()], args].concat())
}

fn on_stable(recipes: &[&str]) -> Shop {
    on_index(recipes, STABLE, Pages::WithHashes, &["multi-arch"])
}
