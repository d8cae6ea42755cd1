//! Finds import cycles among the files and folders that share a folder.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::resolve::Import;

/// The imports between the entries of one folder. The folder's own `mod.rs` or `lib.rs` is the entry [`OWN_FILE`].
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Import>>;
const OWN_FILE: &str = "self";

/// One message for each distinct shortest cycle, with the place of each import.
pub(super) fn describe(imports: &[Import]) -> Vec<String> {
    let mut folders = BTreeMap::<&[String], Graph>::new();
    for import in imports {
        let shared = import.from.iter().zip(&import.to).take_while(|(from, to)| from == to).count();
        let [from, to] = [&import.from, &import.to].map(|file| file.get(shared).map_or(OWN_FILE, String::as_str));
        folders.entry(&import.from[..shared]).or_default().entry(from).or_default().entry(to).or_insert(import);
    }
    let mut messages = Vec::new();
    for graph in folders.values() {
        let mut reported = BTreeSet::new();
        for cycle in graph.keys().filter_map(|start| shortest_cycle(graph, start)) {
            if reported.insert(cycle.iter().copied().collect::<BTreeSet<_>>()) {
                let places: String = cycle.windows(2).map(|pair| format!("\n  {}", graph[pair[0]][pair[1]])).collect();
                messages.push(format!("import cycle {}:{places}", cycle.join(" -> ")));
            }
        }
    }
    messages
}

/// The entries from `start` back to `start`.
fn shortest_cycle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for &next in graph.get(route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}
