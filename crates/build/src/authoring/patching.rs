//! A shell in a cell, and the edits made there. They wait in the store as a diff until they become a patch.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, files};
use spokeshave_recipe::{CellPlan, Problem, Sha256, normalize_name};
use spokeshave_source::{Edits, Patch};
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
    _turn: spokeshave_host::FileLock,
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
        let (session, id) = (pins.session, &plan.cell.id);
        let waiting = edits_file(session.host, &pins.project);
        let turn = take_turn(session.host, &waiting, &|| session.stage(id, "waiting for this recipe's other shell"))?;
        let (plan, stale) = pins.without_stale_patches(plan)?;
        stale.iter().for_each(|error| session.note(&format!("left out: {error}")));
        let job = cell::resolve(pins, &plan, &mut Trace::default())?;
        let site = Site::open(pins, &job)?;
        if let Some(edits) = waiting_edits(&waiting)? {
            edits.apply(&site.layout.outside(Layout::SOURCE)).map_err(|error| {
                let name = &pins.project.recipe.name;
                let help =
                    format!("they are in `{waiting}`; drop them with `spokeshave patch --recipe {name} --discard`");
                Problem::new(format!("your earlier edits do not fit this cell's source: {error}"), help)
            })?;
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

/// Makes the waiting edits the recipe's last patch, and returns its path below the root.
pub fn save_patch(session: &Session, project: &Project, title: &str, message: Option<&str>) -> Result<String> {
    let Project { catalogue, recipe, plans, .. } = project;
    let waiting = edits_file(session.host, project);
    let _turn = take_turn(session.host, &waiting, &|| session.note("waiting for this recipe's shell to end"))?;
    let edits = waiting_edits(&waiting)?.ok_or_else(|| no_edits(project))?;

    let folder = format!("patches/{}", recipe.name);
    let on_disk = catalogue.root.join(&folder).read_dir_utf8().into_iter().flatten().flatten();
    let listed = plans.iter().flat_map(|plan| plan.source.patches.clone());
    let names = on_disk.map(|entry| entry.file_name().to_owned()).chain(listed);
    let last = names.filter_map(|name| name.split('-').next()?.parse::<u16>().ok()).max().unwrap_or(0);
    let slug = normalize_name(&title.trim_end_matches(".patch").replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let name = format!("{:04}-{}.patch", u32::from(last) + 1, if slug.is_empty() { "edits" } else { &slug });

    let reason = message.map(|message| format!("{}\n\n", message.trim())).unwrap_or_default();
    let (path, text) = (format!("{folder}/{name}"), [reason.as_bytes(), edits.text()].concat());
    Patch::parse(&name, &text)?;
    project.write(session, &path, &text)?;
    project.write(session, &recipe.file.name, recipe.file.with_patch(&name)?.text.as_bytes())?;
    files::remove_tree(&waiting)?;
    Ok(path)
}

pub fn discard_edits(host: &Host, project: &Project) -> Result<()> {
    let waiting = edits_file(host, project);
    if !waiting.exists() {
        return Err(no_edits(project));
    }
    Ok(files::remove_tree(waiting)?)
}

fn no_edits(project: &Project) -> BuildError {
    let name = &project.recipe.name;
    let help = format!("edit the source in `spokeshave shell --recipe {name}`, and leave the shell");
    Problem::new(format!("no edits of `{name}` are waiting"), help).into()
}

fn edits_file(host: &Host, project: &Project) -> Utf8PathBuf {
    let root = files::canonicalize(&project.catalogue.root).unwrap_or(project.catalogue.root.clone());
    let name = format!("{}-{}.patch", project.recipe.name, &Sha256::of(root.as_str()).as_str()[..12]);
    host.store.root().join("edits").join(name)
}

fn waiting_edits(file: &Utf8Path) -> Result<Option<Patch>> {
    file.exists().then(|| Ok(Patch::parse(file.as_str(), &fs_err::read(file)?)?)).transpose()
}
