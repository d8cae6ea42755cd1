//! A wheel that is installed for its checks, and the Python process that imports and tests it.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use spokeshave_host::files::{self, LargeFile};
use spokeshave_host::{Enclosure, Env, Invocation, Output, Workspace};
use spokeshave_recipe::{CellPlan, Layout, Os, Rules};
use spokeshave_toolchain::{
    Environment, Installer, Interpreter, plain_variables, runtime_folders, show_program, show_runtime,
    write_driver_stub,
};
use spokeshave_wheel::Wheel;

use crate::{
    build_dir::find_program,
    session::{Result, Session},
};

/// The user's variables that the checks get: those that Windows itself needs, and those that select a GPU.
const INHERITED: &str = "SystemRoot SystemDrive WINDIR COMSPEC PATHEXT NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE \
    CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION";

/// The user's own torch may need these to find an SDK that is installed on the machine.
const OF_AN_INSTALLED_SDK: &str = "LD_LIBRARY_PATH ROCM_PATH HIP_PATH CUDA_HOME CUDA_PATH";

/// Where the wheel is installed, and how to start Python there.
pub(super) struct Installation {
    python: Invocation,
    place: Place,
    /// Put first on Python's path.
    path: Vec<Utf8PathBuf>,
    libraries: Vec<Utf8PathBuf>,
    /// Loaded first, on a machine without NVIDIA's driver.
    driver_stub: Option<Utf8PathBuf>,
}

enum Place {
    /// A clone of a stored environment at the build path, with the files that it shares with the store.
    Clone { workspace: Box<Workspace>, layout: Layout, installer: Box<Installer>, large_files: Vec<LargeFile> },
    /// A folder that the user's own interpreter imports from.
    Unpacked { enclosure: Enclosure, folder: Utf8PathBuf },
}

/// Where the user's own interpreter takes its code from.
#[derive(Deserialize)]
struct UserPython {
    executable: Utf8PathBuf,
    prefixes: Vec<Utf8PathBuf>,
    path: Vec<Utf8PathBuf>,
}

/// What the Python process is to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Question<'a> {
    pub(super) imports: &'a [String],
    /// A script to run after the imports.
    pub(super) test: Option<&'a str>,
    pub(super) sees_gpus: bool,
    pub(super) lists_gpus: bool,
}

#[derive(Default, Deserialize)]
pub(super) struct Answer {
    pub(super) faults: Vec<String>,
    /// The modules that were not found.
    pub(super) missing: Vec<String>,
    /// The GPUs that torch can use. `None` without torch, or if they were not asked for.
    pub(super) gpus: Option<Vec<String>>,
    /// The last line that a test printed, which sums it up.
    #[serde(skip)]
    pub(super) printed: String,
}

impl Installation {
    /// A clone of `environment`, whose interpreter is `base`, that has no wheel yet.
    pub(super) fn cloned(
        session: &Session,
        rules: &Rules,
        plan: &CellPlan,
        environment: &Environment,
        base: &Interpreter,
    ) -> Result<Self> {
        let (mut workspace, layout) = session.workspace(rules, plan)?;
        let large_files = environment.clone_to(&layout.outside(Layout::ENV))?;
        workspace.supply(&large_files)?;
        base.show_to(&mut workspace.enclosure);
        show_runtime(session.host, plan, &mut workspace.enclosure);
        fs_err::create_dir_all(layout.outside(Layout::TEMP))?;
        let libraries = runtime_folders(session.host, plan, &layout);
        let env = clean_variables(&session.host.env, &layout, &libraries);
        let python = Invocation::new(layout.python(Layout::ENV), &env, layout.inside(Layout::TEMP));
        let installer = Installer::new(&session.toolbox.uv, &layout.outside(Layout::ENV), base)?.into();
        let place = Place::Clone { workspace: workspace.into(), layout, installer, large_files };
        Ok(Self { python, place, path: Vec::new(), libraries, driver_stub: None }.for_cell(plan))
    }

    /// The wheel beside the user's own environment, which it can read and not change.
    pub(super) fn unpacked(session: &Session, plan: &CellPlan, wheel: &Wheel, python: &Utf8Path) -> Result<Self> {
        let (host, mut enclosure) = (session.host, session.host.enclosure()?);
        let folder = enclosure.scratch()?;
        let ask = Invocation::new(python, &host.env, &host.cwd).args(["-I", "-X", "utf8", "-c"]);
        let answer = ask.arg(include_str!("show_python.py")).read()?;
        let user: UserPython =
            serde_json::from_str(answer.lines().last().unwrap_or_default()).map_err(std::io::Error::from)?;
        show_program(&mut enclosure, &user.executable);
        for prefix in &user.prefixes {
            enclosure.show_installation(prefix);
        }
        let mut env = plain_variables(&host.env, &folder);
        inherit(&mut env, &host.env, &format!("{INHERITED} {OF_AN_INSTALLED_SDK}"));
        let named = OF_AN_INSTALLED_SDK.split(' ').filter_map(|name| env.get(name)).flat_map(|list| list.split(':'));
        for path in
            named.map(Utf8Path::new).chain(user.path.iter().map(AsRef::as_ref)).filter(|path| path.is_absolute())
        {
            enclosure.show(path);
        }
        show_runtime(host, plan, &mut enclosure);
        let packages = folder.join("site");
        wheel.unpack(&packages)?;
        let (python, place) = (Invocation::new(user.executable, &env, &folder), Place::Unpacked { enclosure, folder });
        Ok(Self { python, place, path: vec![packages], libraries: Vec::new(), driver_stub: None }.for_cell(plan))
    }

    fn for_cell(mut self, plan: &CellPlan) -> Self {
        plan.package.runtime_env.iter().for_each(|(name, value)| self.python.env.set(name, value));
        self
    }

    /// Lets modules that link against NVIDIA's driver load where there is none.
    pub(super) fn supply_driver_stub(&mut self, plan: &CellPlan) -> Result<()> {
        if let Place::Clone { layout, .. } = &self.place {
            self.driver_stub = write_driver_stub(plan, layout)?;
        }
        Ok(())
    }

    /// The environment's folder, as this process sees it.
    pub(super) fn folder(&self) -> Utf8PathBuf {
        match &self.place {
            Place::Clone { layout, .. } => layout.outside(Layout::ENV),
            Place::Unpacked { folder, .. } => folder.clone(),
        }
    }

    /// Installs wheel files, and nothing that they require. The user's own environment gets none.
    pub(super) fn install(&mut self, wheels: &[Utf8PathBuf]) -> Result<()> {
        let Place::Clone { installer, .. } = &mut self.place else { return Ok(()) };
        Ok(installer.install(wheels)?)
    }

    /// `damaged` are wheels that share files with those packages, and so are installed again.
    pub(super) fn uninstall(&mut self, names: &[&str], damaged: &[Utf8PathBuf]) -> Result<()> {
        let Place::Clone { workspace, layout, installer, large_files } = &mut self.place else { return Ok(()) };
        // Windows removes no file that is held open.
        workspace.supply(&[])?;
        // The wheel's code has run by now, and may have put a link in the environment's place.
        workspace.own(layout.outside(Layout::ENV))?;
        installer.uninstall(names)?;
        installer.install(damaged)?;
        Ok(workspace.supply(large_files)?)
    }

    /// `None` for the user's own environment.
    pub(super) fn layout(&self) -> Option<&Layout> {
        if let Place::Clone { layout, .. } = &self.place { Some(layout) } else { None }
    }

    /// Runs a program in `folder`, which is below the build's root. `None` if there is no such program.
    pub(super) fn run_without_gpus(&self, words: &[String], folder: &str) -> Result<Option<Output>> {
        let Place::Clone { workspace, layout, .. } = &self.place else { return Ok(None) };
        let mut env = self.python.env.clone();
        env.prepend_path("PATH", layout.inside(&format!("{}/{}", Layout::ENV, Layout::scripts(layout.os))));
        ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"].into_iter().for_each(|name| env.set(name, "-1"));
        self.driver_stub
            .iter()
            .filter_map(|stub| stub.parent())
            .for_each(|stubs| env.prepend_path("LD_LIBRARY_PATH", stubs));
        let Some(program) = find_program(layout, &env, folder, &words[0]) else { return Ok(None) };
        Ok(Some(workspace.wrap(Invocation::new(program, &env, layout.inside(folder)).args(&words[1..])).output_end()?))
    }

    pub(super) fn ask(&self, question: Question) -> Result<Answer> {
        let (outside, inside) = match &self.place {
            Place::Clone { workspace, layout, .. } => {
                (workspace.own(layout.outside(Layout::TEMP))?, layout.inside(Layout::TEMP))
            }
            Place::Unpacked { folder, .. } => (folder.clone(), folder.clone()),
        };
        // The wheel's code has run in that folder, and a rename replaces a link that it has left there.
        let write =
            |name, text: &str| files::write_unsynced(&outside.join(name), &mut |file| file.write_all(text.as_bytes()));
        question.test.iter().try_for_each(|script| write("gpu_test.py", script))?;
        let test = question.test.map(|_| inside.join("gpu_test.py"));
        let request = serde_json::json!({
            "imports": question.imports, "test": test, "path": self.path, "libraries": self.libraries,
            "driver_stub": self.driver_stub, "lists_gpus": question.lists_gpus,
        });
        // In a file, since a wheel may have more modules than a command line has room for.
        write("request.json", &request.to_string())?;
        let python = self.python.clone().args(["-I", "-X", "utf8", "-c", include_str!("runtime_checks.py")]);
        let python = python.arg(inside.join("request.json"));
        let output = match &self.place {
            Place::Clone { workspace, .. } if question.sees_gpus => workspace.wrap_with_gpus(python),
            Place::Clone { workspace, .. } => workspace.wrap(python),
            Place::Unpacked { enclosure, .. } if question.sees_gpus => enclosure.wrap_with_gpus(python),
            Place::Unpacked { enclosure, .. } => enclosure.wrap(python),
        }
        .output_end()?;
        let stdout = output.stdout_text();
        let mut lines = stdout.lines().rev().filter(|line| !line.is_empty());
        let answer = lines.find_map(|line| serde_json::from_str::<Answer>(line).ok());
        let answer = answer.map(|answer| Answer { printed: lines.next().unwrap_or_default().to_owned(), ..answer });
        Ok(answer.filter(|_| output.success()).unwrap_or_else(|| {
            let ending = output.code.map_or("by a signal".to_owned(), |code| format!("with exit code {code}"));
            Answer { faults: vec![format!("Python ended {ending}: {}", output.stderr_end())], ..Answer::default() }
        }))
    }
}

fn inherit(env: &mut Env, user: &Env, names: &str) {
    for (name, value) in names.split_whitespace().filter_map(|name| Some((name, user.get(name)?))) {
        env.set(name, value);
    }
}

fn clean_variables(host: &Env, layout: &Layout, libraries: &[Utf8PathBuf]) -> Env {
    let mut env = Env::native();
    inherit(&mut env, host, INHERITED);
    for name in ["HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"] {
        env.set(name, layout.inside(Layout::TEMP));
    }
    env.set("USER", "builder");
    env.set("USERNAME", "builder");
    let search = match layout.os {
        Os::Linux => {
            env.set("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
            "LD_LIBRARY_PATH"
        }
        Os::Windows => {
            env.set("PATH", format!(r"{}\System32", host.get("SystemRoot").unwrap_or(r"C:\Windows")));
            "PATH"
        }
    };
    libraries.iter().for_each(|folder| env.prepend_path(search, folder));
    env
}
