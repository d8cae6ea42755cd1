//! The keys, held to those that release 0.1.0 wrote into its provenance.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{Host, Store, files};
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Document, Identity, Rules};

use super::{ExtraChecks, Fingerprint, RecipeGraph, Relock, pinned::PinnedInputs, recorded::pinned_inputs};
use crate::{
    catalogue::{Catalogue, EarlierPlans, LoadedRecipe},
    session::{Event, Options, Reporter, Session},
};

fn released() -> Utf8PathBuf {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("../spokeshave/tests/fixtures/release-0.1.0")
}

fn statements() -> Vec<Statement> {
    let files = released().join("wheels").read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
    let read = |path: Utf8PathBuf| Document::decode(path.as_str(), &fs_err::read(&path).unwrap()).unwrap();
    let found = files.filter(|path| path.as_str().ends_with(".provenance.json"));
    found.map(|path| Statement::parse(&read(path)).unwrap()).collect()
}

fn statement_of(recipe: &str) -> Statement {
    statements().into_iter().find(|statement| statement.inputs().recipe.name == recipe).unwrap()
}

/// All that a fingerprint is made from.
struct Sample {
    rules: &'static Rules,
    plan: CellPlan,
    pinned: PinnedInputs,
    tools: Vec<Identity>,
    wheels: Vec<Statement>,
}

impl Sample {
    fn of(statement: &Statement) -> Self {
        let resolution = statement.resolution().unwrap();
        Self {
            rules: resolution.rules,
            pinned: pinned_inputs(statement, &resolution).unwrap(),
            plan: resolution.plan,
            tools: statement.conditions().tools.clone(),
            wheels: statement.inputs().wheels.clone(),
        }
    }

    fn fingerprint(&self) -> Fingerprint {
        Fingerprint::new(self.rules, &self.plan, &self.pinned, &self.tools, &Default::default(), self.wheels.iter())
    }
}

#[test]
fn the_inputs_digest_of_every_released_wheel_is_computed_as_before() {
    let statements = statements();
    assert_eq!(statements.len(), 6);
    for statement in statements {
        let (sample, name) = (Sample::of(&statement), statement.wheel_file());
        assert_eq!(sample.pinned.digest(&sample.plan), statement.inputs().digest, "{name}");
    }
}

#[test]
fn each_input_changes_the_fingerprint_and_is_named_as_the_reason() {
    type Change = fn(&mut Sample);
    let cases: [(Change, &str); 13] = [
        (|it| it.rules = Rules::TWO, "the set of rules went from 1 to 2"),
        (|it| it.plan.package.rename = None, "the recipe's `[package]` changed"),
        (|it| it.plan.build.shim = false, "the recipe's `[build]` changed"),
        (|it| it.plan.added_requires.push("ninja".into()), "the recipe's `[build]` changed"),
        (|it| it.plan.verify.opt_in = true, "the recipe's `[verify]` changed"),
        (|it| it.pinned.gpu_test = Some(Document::default()), "the recipe's `[verify]` changed"),
        (|it| it.plan.platform.libraries.0.push("x".into()), "the toolchain file changed"),
        (|it| it.pinned.local_tree = Some(Sha256::of("other")), "the source changed"),
        (
            |it| it.pinned.local_order = spokeshave_source::FileOrder::parse("a:1"),
            "the order of the source's file times changed",
        ),
        (|it| it.pinned.lock.build.retain(|package| package.name != "pip"), "package `pip` is gone"),
        (|it| it.tools[1].version = "15.1.0".into(), "tool `cc` went from 14.4.0 to 15.1.0"),
        (|it| it.tools[1].digest = Some(Sha256::of("other")), "tool `cc` changed"),
        (|it| it.wheels.clear(), "the wheel of `words` changed"),
    ];
    let statement = statement_of("greeter");
    let before = Sample::of(&statement).fingerprint();
    for (change, reason) in cases {
        let mut sample = Sample::of(&statement);
        change(&mut sample);
        let after = sample.fingerprint();
        assert_ne!(after.digest(ExtraChecks::default()), before.digest(ExtraChecks::default()), "{reason}");
        assert_eq!(after.named_inputs().changes_since(&before.named_inputs()), [reason]);
    }
}

#[test]
fn a_recorded_cell_reads_back_with_the_same_digest() {
    for statement in statements() {
        let (resolution, name) = (statement.resolution().unwrap(), statement.wheel_file().to_owned());
        let written = statement.clone().with_resolution(&resolution, Vec::new()).to_json();
        let read = Statement::parse(&Document::decode(&name, &written).unwrap()).unwrap();
        let sample = Sample::of(&read);
        assert_eq!(sample.pinned.digest(&sample.plan), statement.inputs().digest, "{name}");
        assert_eq!(read.disagreement(&read.resolution().unwrap()), None, "{name}");
    }
}

#[test]
fn a_card_that_joined_a_family_after_the_build_is_no_disagreement_but_an_unplanned_one_is() {
    let statement = statement_of("kernels-hip");
    let disagreement = |targets: &str| {
        let mut resolution = statement.resolution().unwrap();
        resolution.plan.cell.targets = targets.parse().unwrap();
        resolution.plan.build.flags.0[0].targets = Some(targets.parse().unwrap());
        statement.disagreement(&resolution)
    };
    assert_eq!(disagreement("gfx1200"), None);
    assert!(disagreement("gfx1200 gfx1201 gfx1100").unwrap().contains("the cell changed"));
}

#[test]
fn the_toolchain_files_of_the_released_wheels_are_still_built_in() {
    for statement in statements() {
        for file in [&statement.inputs().toolchain].into_iter().chain(&statement.inputs().host_toolchain) {
            let path = format!("toolchains/{}.toml", file.name);
            assert!(Catalogue::shipped_versions(&path).contains(&file.document(&path).unwrap()), "{path}");
        }
    }
}

/// A release's locks and published cells stay current only while its toolchain files are built in, unchanged.
#[test]
fn every_releases_toolchain_files_are_kept_as_they_were() {
    // Each digest covers the names and contents of `toolchains/*.toml` in that release's commit.
    let expected = [
        "0.1.0 620cf0f41cb1d3ed8028f60d6653b8f077b16b3ef2a9878f6312fa7d8a0c150c",
        "0.2.0 581eadb51fa4e6d00bb0ab6db2fba4c86b6534bc23c9f514662f5c41d90d6107",
    ];
    let sorted = |folder: &Utf8Path| {
        let entries = folder.read_dir_utf8().unwrap().map(Result::unwrap);
        BTreeMap::from_iter(entries.map(|entry| (entry.file_name().to_owned(), entry.into_path())))
    };
    let describe = |(version, folder): (String, Utf8PathBuf)| {
        let files = sorted(&folder).into_iter().map(|(name, path)| name + &fs_err::read_to_string(path).unwrap());
        format!("{version} {}", Sha256::of(String::from_iter(files)))
    };
    let releases = sorted(&Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("released-toolchains"));
    assert_eq!(Vec::from_iter(releases.into_iter().map(describe)), expected);
}

struct Silence;

impl Reporter for Silence {
    fn report(&self, _: Event<'_>) {}
}

/// Whether the released lock is current, and the released digest known, after `cuda.toml` has gained a package and a
/// variable. With `is_shipped` the file stands in for a later release's; without, it is the user's own.
fn after_a_toolchain_change(is_shipped: bool) -> (bool, bool) {
    let folder = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(folder.path()).unwrap().join("root");
    files::copy_tree(released(), &root).unwrap();
    let statement = statement_of("kernels-cuda");
    let mut changed = statement.inputs().toolchain.document("toolchains/cuda.toml").unwrap();
    changed.text = changed.text.replace("[nvcc,", "[nvcc,cublas,").replace("[linux.env]", "[linux.env]\nNEW = '1'");
    files::write_atomic(root.join(&changed.name), changed.text.as_bytes()).unwrap();

    let mut host = Host::capture().unwrap();
    host.store = Store::new(root.join("store"));
    let session = Session::new(&host, Options { locked: true, offline: true, ..Options::default() }, &Silence);
    let recipe = LoadedRecipe::open(&host, &Catalogue::find(&host, Some(&root)), "kernels-cuda").unwrap();
    let graph = RecipeGraph::new(&session, recipe, None);
    if is_shipped {
        let shipped = |path: &str| {
            [Catalogue::shipped_versions(path), Vec::from_iter((path == changed.name).then(|| changed.clone()))]
                .concat()
        };
        graph.earlier_plans.get_or_init(|| EarlierPlans::among(graph.recipe(), shipped));
    }
    let plan = &graph.recipe().plans[0];
    let digests = graph.inputs_digests(plan).unwrap();
    assert_ne!(digests[0], statement.inputs().digest);
    (graph.lock(plan, Relock::IfStale).is_ok(), digests.contains(&statement.inputs().digest))
}

#[test]
fn a_lock_and_a_published_digest_outlive_a_shipped_toolchain_file_but_not_the_users_own() {
    assert_eq!(after_a_toolchain_change(true), (true, true));
    assert_eq!(after_a_toolchain_change(false), (false, false));
}
