//! Publishing to a stand-in for GitHub.

use std::fs;

use serde_json::{Value, json};

use super::{Daemon, build_plain, fetch, pip, plain_shop, publish_side_by_side, statuses, tests};
use crate::support::{Shop, output};

pub(super) struct GitHub(pub(super) Daemon);

impl GitHub {
    pub(super) fn start(shop: Shop) -> (Self, Shop) {
        let daemon = Daemon::announcing(shop.command("python3").arg(tests("stand-ins/github.py")));
        let shop =
            shop.env("GITHUB_API_URL", &daemon.url).env("GH_TOKEN", "stand-in-token").env("NO_PROXY", "127.0.0.1");
        (Self(daemon), shop)
    }

    /// Changes its settings, and returns what it holds.
    pub(super) fn tell(&self, shop: &Shop, settings: &Value) -> Value {
        serde_json::from_str(&fetch(shop, &format!("{}/stand-in", self.0.url), Some(&settings.to_string()))).unwrap()
    }
}

#[test]
fn wheels_get_through_rate_limits_a_broken_upload_and_a_full_release() {
    let (github, shop) = GitHub::start(plain_shop());
    github.tell(
        &shop,
        &json!({ "faults": ["primary", "secondary", "bad-gateway"], "fill": { "wheels-plain-1.0": 995 } }),
    );
    for revision in [1, 2] {
        build_plain(&shop, "plain", revision, "dist");
    }
    let run = shop.run("publish dist --to github://o/r");
    assert_eq!(run.succeeds().stderr.matches("rate limit is reached").count(), 2, "{}", run.stderr);
    let held = github.tell(&shop, &json!({}));
    assert_eq!((&held["faults"], held["releases"]["wheels-plain-1.0"].as_array().unwrap().len()), (&json!([]), 998));
    let second = "plain-1.0+rev.2-py3-none-any.whl";
    assert_eq!(
        held["releases"]["wheels-plain-1.0-part2"],
        json!([".metadata", ".provenance.json", ""].map(|end| format!("{second}{end}")))
    );
    for requirement in ["plain==1.0+rev.1", "plain"] {
        output(&mut pip(&shop, &format!("{}/pages/simple/any/", github.0.url), requirement).0);
    }

    assert_eq!(statuses(&shop, "dist --to github://o/r"), ["unchanged"; 2]);
    assert_eq!(github.tell(&shop, &json!({}))["writes"], held["writes"]);
}

#[test]
fn two_publishers_share_one_branch() {
    let (github, shop) = GitHub::start(plain_shop());
    publish_side_by_side(&shop, 3, "github://o/r/nightly");
    let page = fetch(&shop, &format!("{}/pages/nightly/simple/any/shared/", github.0.url), None);
    assert_eq!(page.matches("/releases/download/wheels-nightly-shared-1.0/shared-1.0%2Brev.").count(), 6);
}

#[test]
fn a_wheel_of_two_gibibytes_and_a_wrong_token_are_refused() {
    let (github, shop) = GitHub::start(plain_shop());
    shop.build("--recipe plain");
    let shop = shop.env("GH_TOKEN", "not-the-token");
    assert!(
        !shop.run("publish dist --to github://o/r").fails(3, &["401", "GH_TOKEN"]).stderr.contains("not-the-token")
    );
    fs::File::create(shop.root.join("dist/large-1-py3-none-any.whl")).unwrap().set_len(2 << 30).unwrap();
    shop.run("publish dist --to github://o/r").fails(2, &["large-1", "under 2 GiB"]);
    assert_eq!(github.tell(&shop, &json!({}))["writes"], 0);
}
