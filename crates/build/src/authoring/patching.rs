//! A shell in a cell, and the edits made there. They wait in the store as a diff until they become a patch.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{FileLock, Host, files};
use spokeshave_recipe::{CellPlan, Problem, Sha256, normalize_name};
use spokeshave_source::{Edits, Patch, SourceError};
use spokeshave_toolchain::Layout;

use crate::{
    BuildError, Pins, Project, Result, Session,
    cell::{self, Trace},
    dist::take_turn,
    job::Job,
    site::Site,
};

/// A cell that is laid out as for its build.
pub struct Shell<'a> {
    pins: &'a Pins<'a>,
    job: Job,
    site: Site,
    _turn: FileLock,
}

/// What a visit left.
pub struct Visit {
    /// `None` if a signal ended the command.
    pub code: Option<i32>,
    pub edits: Edits,
}

impl<'a> Shell<'a> {
    /// Leaves out patches that no longer apply, since this is where they are mended.
    pub fn open(pins: &'a Pins<'a>, plan: &CellPlan) -> Result<Self> {
        let session = pins.session;
        let (waiting, turn) = claim_edits(session, &pins.project)?;
        let (plan, stale) = pins.without_stale_patches(plan)?;
        for error in stale {
            let folder = format!("patches/{}", pins.project.recipe.name);
            session.note(&format!("left out: {error}\nredo it from `{folder}`, and take the old one out of `patches`"));
        }
        let job = cell::resolve(pins, &plan, &mut Trace::default())?;
        let site = Site::open(pins, &job)?;
        if let Some(edits) = waiting_edits(&waiting, &pins.project)? {
            let applied = edits.apply(&site.layout.outside(Layout::SOURCE));
            applied.map_err(|error| unusable(&waiting, &pins.project, &error))?;
        }
        Ok(Self { pins, job, site, _turn: turn })
    }

    /// The source, for an editor outside the sandbox.
    pub fn source(&self) -> Utf8PathBuf {
        self.site.layout.outside(Layout::SOURCE)
    }

    /// Runs a program with our terminal, and then keeps the edits. `program` is absolute, or on the build's PATH.
    pub fn run(self, program: &str, args: &[String]) -> Result<Visit> {
        let Self { pins, job, site, .. } = &self;
        let host = pins.session.host;
        let mut command = site.program(program)?.args(args).with_our_stdin();
        host.env.get("TERM").into_iter().for_each(|terminal| command.env.set("TERM", terminal));
        let code = site.workspace.wrap(command).passthrough()?;

        let (scratch, _) = pins.patched_source(&job.plan)?;
        let edits = Edits::between(&scratch.path().join("s"), &self.source(), &scratch.path().join("git"))?;
        let waiting = edits_file(host, &pins.project);
        if edits.files.is_empty() {
            files::remove_tree(&waiting)?;
        } else {
            files::write_atomic(&waiting, &edits.patch)?;
        }
        pins.session.uv.check_unedited(&site.environment, &job.lock.build)?;
        Ok(Visit { code, edits })
    }
}

/// Adds the waiting edits to `source.patches`, and returns the patch's path below the root.
pub fn save_patch(session: &Session, project: &Project, title: &str, message: Option<&str>) -> Result<String> {
    let (waiting, _turn) = claim_edits(session, project)?;
    let edits = waiting_edits(&waiting, project)?.ok_or_else(|| no_edits(project))?;
    // The recipe may have been edited while we waited.
    let file = project.catalogue.document(&project.recipe.file.name)?.unwrap_or(project.recipe.file.clone());
    let project = &Project::from_file(project.catalogue.clone(), file)?;
    let Project { catalogue, recipe, plans, .. } = project;

    let folder = format!("patches/{}", recipe.name);
    let on_disk = catalogue.root.join(&folder).read_dir_utf8().into_iter().flatten().flatten();
    let listed = plans.iter().flat_map(|plan| plan.source.patches.clone());
    let names = on_disk.map(|entry| entry.file_name().to_owned()).chain(listed);
    let last = names.filter_map(|name| name.split('-').next()?.parse::<u16>().ok()).max().unwrap_or(0);
    let slug = normalize_name(&title.trim_end_matches(".patch").replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let name = format!("{:04}-{}.patch", u32::from(last) + 1, if slug.is_empty() { "edits" } else { &slug });

    let reason = message.map(|message| format!("{}\n\n", message.trim())).unwrap_or_default();
    let (path, text) = (format!("{folder}/{name}"), [reason.as_bytes(), edits.text()].concat());
    if message.is_some_and(|message| {
        message.lines().any(|line| ["diff ", "--- ", "+++ ", "@@ "].iter().any(|start| line.starts_with(start)))
    }) {
        return Err(Problem::new("a line of the message would be read as part of the diff", "indent it").into());
    }
    project.write(session, &path, &text)?;
    project.write(session, &recipe.file.name, recipe.file.with_patch(&name)?.text.as_bytes())?;
    files::remove_tree(&waiting)?;
    if plans.iter().any(|plan| plan.source.patches != recipe.source.patches) {
        session.note("it applies before the overrides' patches; `spokeshave check --fetch` tries them together");
    }
    Ok(path)
}

pub fn discard_edits(session: &Session, project: &Project) -> Result<()> {
    let (waiting, _turn) = claim_edits(session, project)?;
    if !waiting.exists() {
        return Err(no_edits(project));
    }
    Ok(files::remove_tree(waiting)?)
}

/// The diff of edits that are not yet a patch, if there are any.
pub fn unsaved_edits(host: &Host, project: &Project) -> Option<Utf8PathBuf> {
    Some(edits_file(host, project)).filter(|file| file.exists())
}

fn no_edits(project: &Project) -> BuildError {
    let name = &project.recipe.name;
    let help = format!(
        "edit the source in `spokeshave shell --recipe {name}`, and leave the shell; \
        those of a root that has moved are in the store's `edits` folder"
    );
    Problem::new(format!("no edits of `{name}` are waiting"), help).into()
}

fn edits_file(host: &Host, project: &Project) -> Utf8PathBuf {
    let root = files::canonicalize(&project.catalogue.root).unwrap_or(project.catalogue.root.clone());
    let name = format!("{}-{}.patch", project.recipe.name, &Sha256::of(root.as_str()).as_str()[..12]);
    host.store.root().join("edits").join(name)
}

fn waiting_edits(file: &Utf8Path, project: &Project) -> Result<Option<Patch>> {
    let read = || Patch::parse("edits", &fs_err::read(file)?).map_err(|error| unusable(file, project, &error));
    file.exists().then(read).transpose()
}

fn unusable(file: &Utf8Path, project: &Project, error: &SourceError) -> BuildError {
    let name = &project.recipe.name;
    let help = format!(
        "they are in `{file}`; `spokeshave patch --recipe {name}` saves them as a patch to mend, and with `--discard` drops them"
    );
    Problem::new(format!("your earlier edits cannot be used: {error}"), help).into()
}

/// One shell or `patch` at a time for each recipe.
fn claim_edits(session: &Session, project: &Project) -> Result<(Utf8PathBuf, FileLock)> {
    let file = edits_file(session.host, project);
    let turn = take_turn(session.host, &file, &|| session.note("waiting for this recipe's open shell to end"))?;
    Ok((file, turn))
}
