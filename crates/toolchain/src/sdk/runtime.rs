//! Where a toolchain's run-time libraries are, for importing a wheel that was built with it.

use camino::Utf8PathBuf;
use spokeshave_host::{Enclosure, Host};
use spokeshave_recipe::{CellPlan, Layout, Os, SdkKind};

use super::{conda_cuda, driver_stub, rocm_system::SystemRocm};
use crate::{error::Result, listing::names_in, tool_view};

/// The folders that hold the SDK's shared libraries. The cell's Python environment must be in `layout` already.
pub fn runtime_folders(host: &Host, plan: &CellPlan, layout: &Layout) -> Vec<Utf8PathBuf> {
    let packages = format!("{}/{}", Layout::ENV, Layout::site_packages(layout.os));
    let (parent, start) = match plan.sdk.as_ref().map(|sdk| sdk.kind) {
        None => return Vec::new(),
        Some(SdkKind::RocmSystem) => return SystemRocm::roots(host).iter().map(|root| root.join("lib")).collect(),
        Some(SdkKind::RocmWheels) => (packages, "_rocm_sdk_devel"),
        Some(SdkKind::CudaWheels) => (format!("{packages}/nvidia"), "cu1"),
    };
    let folders: &[&str] = if layout.os == Os::Windows { &["bin", "bin/x86_64"] } else { &["lib"] };
    let mut sdks = names_in(&layout.outside(&parent)).unwrap_or_default();
    if !sdks.iter().any(|name| name == conda_cuda::RUNTIME) {
        sdks.retain(|name| name.starts_with(start));
    }
    sdks.iter()
        .flat_map(|sdk| {
            folders.iter().map(|folder| layout.inside(&format!("{parent}/{sdk}/{folder}"))).collect::<Vec<_>>()
        })
        .collect()
}

/// Brings the installed SDKs of [`runtime_folders`] into a sandbox's view.
pub fn show_runtime(host: &Host, plan: &CellPlan, enclosure: &mut Enclosure) {
    if plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmSystem) {
        for root in SystemRocm::roots(host) {
            tool_view::show_sdk(enclosure, &root);
        }
    }
}

/// Writes a stub of NVIDIA's driver, with which a module loads on a machine that has none. Returns its path in the
/// build's terms, or `None` if the cell's environment holds no CUDA SDK for Linux.
pub fn write_driver_stub(plan: &CellPlan, layout: &Layout) -> Result<Option<Utf8PathBuf>> {
    let sdks = layout.outside(&format!("{}/{}/nvidia", Layout::ENV, Layout::site_packages(layout.os)));
    let is_cuda = layout.os == Os::Linux && plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::CudaWheels);
    let has_headers = |name: &String| name.starts_with("cu1") || name == conda_cuda::RUNTIME;
    let found = names_in(&sdks).unwrap_or_default().into_iter().find(|name| is_cuda && has_headers(name));
    let Some(sdk) = found else { return Ok(None) };
    let file = format!("{}/{}", Layout::SCRATCH, driver_stub::DRIVER);
    driver_stub::write(&sdks.join(sdk), &layout.outside(&file))?;
    Ok(Some(layout.inside(&file)))
}
