//! The checks that run a wheel's code: it installs, its modules import, and its GPU test passes.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use spokeshave_host::{Env, Invocation, Workspace};
use spokeshave_recipe::{CellLock, CellPlan, Check, Document, GpuTarget, Layout, Os, Rules};
use spokeshave_toolchain::{Interpreter, gpus, runtime_folders};
use spokeshave_wheel::{Inspection, Wheel};

use crate::{
    build_dir::known_errors,
    session::{Result, Session},
};

/// The user's variables that the checks get: those that Windows itself needs, and those that select a GPU.
const INHERITED: &str = "SystemRoot SystemDrive WINDIR COMSPEC PATHEXT NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE \
    CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION";

/// A wheel, and the cell that says what to import and test.
pub(crate) struct RuntimeChecks<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) rules: &'a Rules,
    pub(crate) plan: &'a CellPlan,
    pub(crate) inspection: &'a Inspection,
    pub(crate) wheel: &'a Wheel,
    pub(crate) gpu_test: Option<&'a Document>,
}

/// Where the wheel is installed, and how to start Python there.
struct Installation {
    python: Invocation,
    workspace: Option<Workspace>,
    /// A folder for the test's file, as this process and as Python see it.
    scratch: (Utf8PathBuf, Utf8PathBuf),
    path: Vec<Utf8PathBuf>,
    libraries: Vec<Utf8PathBuf>,
}

#[derive(Deserialize)]
struct Answer {
    faults: Vec<String>,
    gpus: Option<Vec<String>>,
    /// The last line that a test printed, which sums it up.
    #[serde(skip)]
    printed: String,
}

pub(crate) fn not_run(reason: &str) -> Vec<Check> {
    ["install", "imports", "gpu-test"].map(|name| Check::not_run(name, reason)).into()
}

/// The known cure for `ModuleNotFoundError` is about build requirements, so that error is hidden from the look-up.
fn cure(faults: &[String], otherwise: &str) -> String {
    let known = known_errors::find(&faults.join("\n").replace("ModuleNotFoundError", ""));
    known.map_or_else(|| otherwise.to_owned(), ToString::to_string)
}

impl RuntimeChecks<'_> {
    /// In a clean environment made from the lock, with the wheels of the recipes that this one needs.
    pub(crate) fn in_locked_environment(
        &self,
        lock: &CellLock,
        python: &Interpreter,
        others: &[Utf8PathBuf],
    ) -> Result<Vec<Check>> {
        let (session, plan) = (self.session, self.plan);
        let held_back = session.options.skips_runtime_checks(plan);
        let extra = if held_back { &[] } else { lock.verify.as_slice() };
        let environment = session.toolbox.environments.get(plan, python, &[&lock.build, extra].concat(), self.rules)?;
        let (workspace, layout) = session.workspace(self.rules, plan)?;
        let folder = layout.outside(Layout::ENV);
        environment.clone_to(&folder)?;
        if let Err(refusal) =
            session.toolbox.environments.install_wheels(&folder, &[others, &[self.wheel.path().to_owned()]].concat())
        {
            let failed =
                Check::failed("install", refusal.to_string(), "correct the wheel's metadata or layout with a patch");
            return Ok([&[failed], &not_run("the wheel did not install")[1..]].concat());
        }
        let installed = Check::passed("install", "with no dependencies, into a clean environment made from the lock");
        if held_back {
            return Ok(
                [&[installed], &not_run("it needs large packages; ask for it with `--all-checks`")[1..]].concat()
            );
        }
        fs_err::create_dir_all(layout.outside(Layout::TEMP))?;
        let libraries = runtime_folders(session.host, plan, &layout);
        let env = self.clean_variables(&layout, &libraries);
        let python = Invocation::new(layout.python(Layout::ENV), &env, layout.inside(Layout::TEMP));
        let scratch = (layout.outside(Layout::TEMP), layout.inside(Layout::TEMP));
        let installation = Installation { python, workspace: Some(workspace), scratch, path: Vec::new(), libraries };
        Ok([vec![installed], self.run(&installation)?].concat())
    }

    /// With the packages of the user's own environment, which is not changed.
    pub(crate) fn with_python(&self, python: &Utf8Path) -> Result<Vec<Check>> {
        let host = self.session.host;
        let folder = host.store.temp_dir()?;
        let packages = folder.path().join("site");
        self.wheel.unpack(&packages)?;
        let python = Invocation::new(python, &host.env, folder.path());
        let scratch = (folder.path().to_owned(), folder.path().to_owned());
        let installation =
            Installation { python, workspace: None, scratch, path: vec![packages], libraries: Vec::new() };
        let unpacked = Check::not_run("install", "with `--python` the wheel is only unpacked, beside that environment");
        Ok([vec![unpacked], self.run(&installation)?].concat())
    }

    fn clean_variables(&self, layout: &Layout, libraries: &[Utf8PathBuf]) -> Env {
        let host = &self.session.host.env;
        let mut env = Env::native();
        INHERITED
            .split_whitespace()
            .filter_map(|name| Some((name, host.get(name)?)))
            .for_each(|(name, value)| env.set(name, value));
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

    fn run(&self, installation: &Installation) -> Result<Vec<Check>> {
        let imports = &self.plan.verify.imports;
        let no_imports = || Check::not_run("imports", "the recipe lists none");
        let no_test = || Check::not_run("gpu-test", "the recipe has none");
        if imports.is_empty() && self.gpu_test.is_none() {
            return Ok(vec![no_imports(), no_test()]);
        }
        let answer = self.ask(installation, None)?;
        if !answer.faults.is_empty() {
            let help = cure(&answer.faults, "list what the module needs in `verify.requires`");
            let skipped = Check::not_run("gpu-test", "the imports failed");
            return Ok(vec![Check::of_faults("imports", answer.faults, &help, ""), skipped]);
        }
        let imported = if imports.is_empty() { no_imports() } else { Check::passed("imports", imports.join(", ")) };
        let Some(script) = &self.gpu_test else { return Ok(vec![imported, no_test()]) };
        let present: Vec<GpuTarget> = match answer.gpus {
            Some(seen) => seen.iter().filter_map(|name| name.parse().ok()).collect(),
            None => gpus(self.session.host).into_iter().filter_map(|gpu| gpu.target).collect(),
        };
        // A test uses the first GPU, so the wheel must have code for that one.
        let tested = match present.first() {
            None => Check::not_run("gpu-test", "no GPU is present"),
            Some(gpu) if !self.inspection.serves(gpu) => {
                Check::not_run("gpu-test", format!("the wheel has no code for this machine's {gpu}"))
            }
            Some(gpu) => {
                fs_err::write(installation.scratch.0.join("gpu_test.py"), &script.text)?;
                let Answer { faults, printed, .. } =
                    self.ask(installation, Some(installation.scratch.1.join("gpu_test.py")))?;
                let help = cure(&faults, "the kernels give wrong results here: do not publish this wheel");
                Check::of_faults("gpu-test", faults, &help, format!("on {gpu}\n{printed}").trim_end())
            }
        };
        Ok(vec![imported, tested])
    }

    fn ask(&self, installation: &Installation, test: Option<Utf8PathBuf>) -> Result<Answer> {
        let request = serde_json::json!({
            "imports": self.plan.verify.imports, "test": test, "path": installation.path, "libraries": installation.libraries,
        });
        let mut python = installation.python.clone().args([
            "-I",
            "-X",
            "utf8",
            "-c",
            include_str!("runtime_checks.py"),
            &request.to_string(),
        ]);
        self.plan.package.runtime_env.iter().for_each(|(name, value)| python.env.set(name, value));
        if let Some(workspace) = &installation.workspace {
            python = if self.gpu_test.is_some() { workspace.wrap_with_devices(python) } else { workspace.wrap(python) };
        }
        let output = python.output()?;
        let stdout = output.stdout_text();
        let mut lines = stdout.lines().rev().filter(|line| !line.is_empty());
        let answer = lines.find_map(|line| serde_json::from_str::<Answer>(line).ok());
        let answer = answer.map(|answer| Answer { printed: lines.next().unwrap_or_default().to_owned(), ..answer });
        Ok(answer.filter(|_| output.success()).unwrap_or_else(|| {
            let ending = output.code.map_or("by a signal".to_owned(), |code| format!("with exit code {code}"));
            Answer {
                faults: vec![format!("Python ended {ending}: {}", output.stderr_end())],
                gpus: None,
                printed: String::new(),
            }
        }))
    }
}
