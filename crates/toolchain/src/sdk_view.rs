//! Shows an SDK at the canonical path, as links, with room for the shim in place of its compiler.

use camino::Utf8Path;
use spokeshave_host::files;
use spokeshave_recipe::Os;

use crate::{Active, Layout, Result, ToolKind};

pub(crate) struct SdkView<'a> {
    /// The SDK as this process reads it, and as the build does.
    pub(crate) outside: &'a Utf8Path,
    pub(crate) inside: &'a Utf8Path,
    pub(crate) compiler: &'a str,
    pub(crate) kind: ToolKind,
}

impl SdkView<'_> {
    pub(crate) fn show(&self, active: &mut Active, layout: &Layout) -> Result<()> {
        let compiler = layout.os.exe(self.compiler);
        let view = layout.outside(Layout::SDK);
        let at = format!("{}/bin/{compiler}", Layout::SDK);
        let real = self.inside.join("bin").join(&compiler);
        let called = active.add_tool(layout, at.clone(), self.kind, Some(&real));
        if layout.os == Os::Windows {
            // Symlinks need a privilege there, and hard links do not. The shim replaces the compiler's.
            files::link_tree(self.outside, &view)?;
        } else {
            self.link_entries("", &view, "bin")?;
            self.link_entries("bin", &view.join("bin"), &compiler)?;
            if called == real {
                files::symlink(&real, layout.outside(&at))?;
            }
        }
        active.env.set("PYTORCH_NVCC", called);
        active.env.prepend_path("PATH", layout.inside(Layout::SDK).join("bin"));
        active.values.set("sdk", layout.inside(Layout::SDK));
        Ok(())
    }

    fn link_entries(&self, folder: &str, view: &Utf8Path, except: &str) -> Result<()> {
        fs_err::create_dir_all(view)?;
        for name in names_in(&self.outside.join(folder))?.iter().filter(|name| *name != except) {
            files::symlink(self.inside.join(folder).join(name), view.join(name))?;
        }
        Ok(())
    }
}

pub(crate) fn names_in(folder: &Utf8Path) -> Result<Vec<String>> {
    let entries = fs_err::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    let mut names: Vec<String> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}
