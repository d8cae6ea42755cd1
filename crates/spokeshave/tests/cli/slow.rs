//! Real kernels, at several minutes a cell.

use crate::{cuda::listed_targets, same_bytes::Pair};

#[test]
#[ignore = "suite: slow"]
fn causal_conv1d_builds_alike_for_one_target_of_its_nine() {
    let pair = Pair::new(|_| ());
    let cells = pair.build_alike("--recipe causal-conv1d --locked");
    assert_eq!(cells.len(), 2);
    for cell in &cells {
        assert_eq!(listed_targets(cell), ["sm_90.cubin"]);
    }
}
