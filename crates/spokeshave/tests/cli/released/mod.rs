//! Holds this program to what earlier releases stored, in `tests/fixtures/release-VERSION`.

mod release_0_1_0;
mod release_0_2_0;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use spokeshave_host::files;

use crate::{
    everyday::fixtures::{names_in, read},
    reproduce::outcome,
    support::{Run, Shop},
};

/// A release's fixtures, by its version.
struct Release(&'static str);

impl Release {
    fn fixtures(&self) -> Utf8PathBuf {
        Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/release-{}", self.0))
    }

    /// A copy of the root that the release built in, outside this repository and with an empty store.
    fn root(&self) -> Shop {
        let shop = Shop::new();
        files::copy_tree(self.fixtures(), &shop.root).unwrap();
        shop
    }

    fn wheels(&self) -> Vec<String> {
        let names = names_in(&self.fixtures().join("wheels")).into_iter();
        names.filter(|name| name.ends_with(".whl")).map(|name| format!("wheels/{name}")).collect()
    }

    fn wheel(&self, recipe: &str) -> String {
        self.wheels()
            .into_iter()
            .find(|path| path.starts_with(&format!("wheels/{}", recipe.replace('-', "_"))))
            .unwrap()
    }

    /// The wheels hold their builds' variables, the job count among them.
    fn reproduce_command(&self, recipe: &str) -> String {
        format!("reproduce --json --jobs 2 --key test-only.pub --out rebuilt {}", self.wheel(recipe))
    }

    /// Asserts that `run` rebuilt the recipe's wheel to the same bytes, from the same inputs and under the same rules.
    #[track_caller]
    fn assert_identical(&self, shop: &Shop, recipe: &str, run: &Run) {
        assert_eq!(outcome(run), "0 identical", "{}", run.stdout);
        let [original, rebuilt] =
            [self.wheel(recipe), self.wheel(recipe).replace("wheels/", "rebuilt/")].map(|wheel| {
                let statement: Value = serde_json::from_str(&read(shop, &format!("{wheel}.provenance.json"))).unwrap();
                let definition = &statement["predicate"]["buildDefinition"];
                let conditions =
                    ["rules", "buildPath", "compressor"].map(|key| definition["internalParameters"][key].clone());
                (definition["externalParameters"]["digest"].clone(), conditions)
            });
        assert_eq!(rebuilt, original);
    }

    #[track_caller]
    fn assert_wheels_verify(&self, count: usize) {
        let (shop, wheels) = (self.root(), self.wheels());
        assert_eq!(wheels.len(), count);
        for wheel in wheels {
            let checks =
                shop.run(&format!("verify --json --key test-only.pub {wheel}")).succeeds().json()["checks"].clone();
            assert_eq!([&checks[0]["status"], &checks[1]["status"]], ["passed"; 2], "{wheel}: {checks}");
        }
    }
}

/// The recipes that have a cell which the root's index lacks.
fn missing_from_index(shop: &Shop) -> Vec<String> {
    let jobs = shop.run("matrix --missing-from index").succeeds().json()["jobs"].clone();
    jobs.as_array().unwrap().iter().map(|job| job["recipe"].as_str().unwrap().to_owned()).collect()
}
