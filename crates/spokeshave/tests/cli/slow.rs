//! Real kernels, at several minutes a cell.

use crate::{
    cuda::listed_targets,
    reproduce::{outcome, stranger_with},
    support::Shop,
};

#[test]
#[ignore = "suite: slow"]
fn causal_conv1d_holds_one_target_of_its_nine_and_is_reproduced_from_fresh_downloads() {
    let shop = Shop::new();
    let cells = shop.build("--recipe causal-conv1d --locked --sandbox bubblewrap");
    assert_eq!(cells.iter().map(listed_targets).collect::<Vec<_>>(), [["sm_90.cubin"]; 2]);
    let (stranger, name) = stranger_with(&cells[0]);
    assert_eq!(outcome(&stranger.run(&format!("reproduce --json --sandbox none {name}"))), "0 identical");
}
