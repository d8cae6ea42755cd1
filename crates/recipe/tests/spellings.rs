//! Targets, labels, templates, torch versions and locks: examples, and properties on seeded input.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};
use spokeshave_digest::Sha256;
use spokeshave_recipe::{
    Backend, CellLock, Document, Lock, LockedPackage, Recipe, Rules, TargetSet, Template, Toolchain, TorchVersion,
    Values, Version, plan,
};

const GFX: &[&str] = &["gfx90a", "gfx942", "gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201", "gfx11-generic"];
const SM: &[&str] = &["75", "80", "86", "89", "90", "90a", "100", "100f", "120"];

fn document(text: &str) -> Document {
    Document::decode("file", text.as_bytes()).unwrap()
}

fn targets(text: &str) -> TargetSet {
    text.parse().unwrap()
}

fn torch(text: &str) -> TorchVersion {
    text.parse().unwrap()
}

fn version(package: &str, torch: &str) -> Version {
    let recipe = format!(
        "format = 1\npackage = {{ name = 'a', version = '1', {package} }}\nsource.path = '.'\n\
         matrix = {{ python = '3.12', torch = '{torch}', gfx = 'gfx1201' }}"
    );
    let toolchain =
        Toolchain::parse(Rules::NEWEST, document("format = 1\nsdk.kind = 'rocm-system'\nlinux.compiler = 'gcc'"))
            .unwrap();
    plan(&Recipe::parse(Rules::NEWEST, "a", document(&recipe)).unwrap(), &toolchain).unwrap()[0].version(None).unwrap()
}

#[test]
fn targets_have_one_spelling() {
    for (written, label) in [("gfx1201, GFX1200", "gfx120x"), ("gfx110X-all", "gfx110x"), ("sm_90a;8.0", "sm80.90a")] {
        assert_eq!(targets(written).label(), label);
    }
    for bad in ["", "gfx1299", "91", "80a", "90f", "native"] {
        assert!(bad.parse::<TargetSet>().is_err(), "{bad}");
    }
}

#[test]
fn labels_sort_as_numbers_and_follow_their_template() {
    let ascending = [(2, "2.9.0+rocm7.2"), (10, "2.9.0+rocm7.2"), (1, "2.13.0+rocm7.2"), (1, "2.13.0+rocm10.0.0")];
    assert!(ascending.map(|(revision, torch)| version(&format!("revision = {revision}"), torch)).is_sorted());
    assert_eq!(version("label = 'none'", "2.9.0+rocm7.2").to_string(), "1");
    assert_eq!(version("label = '{targets}.r{revision}'", "2.9.0+rocm7.2").to_string(), "1+gfx1201.r1");
}

#[test]
fn templates_join_lists_and_refuse_the_unknown() {
    let mut values = Values::default();
    values.set_list("gfx", vec!["a".into(), "b".into()]);
    let expand = |text: &str| text.parse::<Template>().unwrap().expand(&values);
    assert_eq!(expand("{gfx} {gfx:,} {{gfx}}").unwrap(), "a;b a,b {gfx}");
    assert!(expand("{sm}").unwrap_err().message.contains("`{sm}` has no value"));
    assert!("{gxf}".parse::<Template>().unwrap_err().contains("did you mean `gfx`?"));
    assert!("{gfx".parse::<Template>().is_err());
}

#[test]
fn torch_versions_name_their_backend_and_cover_their_builds() {
    assert_eq!(torch("2.13.0+rocm10.0.0").backend(), Some((Backend::Rocm, "10.0.0".into())));
    assert_eq!(torch("2.13.0+cu130").backend(), Some((Backend::Cuda, "13.0".into())));
    assert_eq!(torch("2.13.0").backend(), None);
    let covering = ["2.13.*", "2.13", "2.13.1", "2.13.1+cpu", "2.1.*", "2.13.0", "2.13.1+cu130"];
    let answers = covering.map(|wanted| torch(wanted).covers(&torch("2.13.1+cpu")));
    assert_eq!(answers, [true, true, true, true, false, false, false]);
}

fn target_lists() -> impl Strategy<Value = Vec<&'static str>> {
    prop_oneof![subsequence(GFX, 1..=GFX.len()), subsequence(SM, 1..=SM.len())].prop_shuffle()
}

fn packages() -> impl Strategy<Value = Vec<LockedPackage>> {
    let package = ("[a-c]{1,2}", "[1-3]\\.[0-2](\\+cpu)?").prop_map(|(name, version)| {
        let file = format!("{name}-{version}-py3-none-any.whl");
        LockedPackage { name, version: version.parse().unwrap(), sha256: Sha256::of(&file), file }
    });
    prop::collection::vec(package, 0..4)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_label_is_a_valid_version_and_tells_sets_apart(ours in target_lists(), theirs in target_lists()) {
        let (ours, theirs) = (targets(&ours.join(";")), targets(&theirs.join(",")));
        let labelled = format!("1+{}", ours.label());
        prop_assert_eq!(labelled.parse::<Version>().unwrap().to_string(), labelled);
        prop_assert_eq!(ours.label() == theirs.label(), ours == theirs);
        prop_assert_eq!(targets(&ours.to_string()), ours);
    }

    #[test]
    fn doubled_braces_give_back_any_text(text in "[{}a-z:é ]{0,12}") {
        let template: Template = text.replace('{', "{{").replace('}', "}}").parse().unwrap();
        prop_assert_eq!(template.expand(&Values::default()).unwrap(), text);
    }

    #[test]
    fn a_torch_version_is_read_back(text in "[1-3]\\.[1-9]{1,2}(\\.\\*|\\.[0-2](a0)?(\\+(cpu|cu130|rocm7\\.2))?)") {
        prop_assert_eq!(torch(&text).to_string(), text.clone());
        prop_assert!(torch(&text).covers(&torch(&text)));
    }

    #[test]
    fn a_lock_is_read_back(cells in prop::collection::btree_map("[a-z.-]{1,9}", (packages(), packages()), 0..4)) {
        let cell = |(id, (build, verify))| (id, CellLock { request: Sha256::of(""), build, verify, wheels: Vec::new(), conda: Vec::new() });
        let lock = Lock { cells: cells.into_iter().map(cell).collect() };
        prop_assert_eq!(&Lock::parse(&document(&lock.to_text())).unwrap(), &lock);
        prop_assert_eq!(Lock::parse(&document(&lock.to_text().replace('\n', "\r\n"))).unwrap(), lock);
    }
}
