//! Mirrors an SDK below the build path with links, so that the shim can take the place of its compiler.

use camino::Utf8Path;
use spokeshave_host::files;
use spokeshave_recipe::{Layout, Os, ToolKind};

use crate::{build_env::BuildEnv, error::Result, listing::names_in};

/// An SDK that is to appear at [`Layout::SDK`].
pub(crate) struct SdkView<'a> {
    /// The SDK's folder as this process sees it.
    pub(crate) outside: &'a Utf8Path,
    /// The same folder as the build sees it.
    pub(crate) inside: &'a Utf8Path,
    pub(crate) compiler: &'a str,
    pub(crate) kind: ToolKind,
}

impl SdkView<'_> {
    pub(crate) fn show(&self, build: &mut BuildEnv, layout: &Layout) -> Result<()> {
        self.link(layout)?;
        self.add_compiler(build, layout)
    }

    /// Shows all but the compiler.
    pub(crate) fn link(&self, layout: &Layout) -> Result<()> {
        let view = layout.outside(Layout::SDK);
        if layout.os == Os::Windows {
            // Symlinks need a privilege on Windows, and hard links do not. The shim later replaces the compiler's link.
            files::link_tree(self.outside, &view)?;
        } else {
            self.link_entries("", &view, "bin")?;
            self.link_entries("bin", &view.join("bin"), self.compiler)?;
        }
        Ok(())
    }

    /// Completes a view that has all but the compiler.
    pub(crate) fn add_compiler(&self, build: &mut BuildEnv, layout: &Layout) -> Result<()> {
        let compiler = layout.os.exe(self.compiler);
        let (at, real) = (format!("{}/bin/{compiler}", Layout::SDK), self.inside.join("bin").join(&compiler));
        let called = build.add_tool(layout, at.clone(), self.kind, Some(&real));
        if layout.os == Os::Linux && called == real {
            files::symlink(&real, layout.outside(&at))?;
        }
        build.env.set("PYTORCH_NVCC", called);
        build.env.prepend_path("PATH", layout.inside(Layout::SDK).join("bin"));
        build.values.set("sdk", layout.inside(Layout::SDK));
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
