//! Where a toolchain's run-time libraries are, for importing a wheel that was built with it.

use camino::Utf8PathBuf;
use spokeshave_host::Host;
use spokeshave_recipe::{CellPlan, Os, SdkKind};

use crate::{Layout, rocm_system::SystemRocm, sdk_view::names_in};

/// The layout's environment must be in place.
pub fn runtime_folders(host: &Host, plan: &CellPlan, layout: &Layout) -> Vec<Utf8PathBuf> {
    let site = format!("{}/{}", Layout::ENV, Layout::site_packages(layout.os));
    let (parent, start) = match plan.sdk.as_ref().map(|sdk| sdk.kind) {
        None => return Vec::new(),
        Some(SdkKind::RocmSystem) => return SystemRocm::roots(host).iter().map(|root| root.join("lib")).collect(),
        Some(SdkKind::RocmWheels) => (site, "_rocm_sdk_devel"),
        Some(SdkKind::CudaWheels) => (format!("{site}/nvidia"), "cu1"),
    };
    let folders: &[&str] = if layout.os == Os::Windows { &["bin", "bin/x86_64"] } else { &["lib"] };
    let mut sdks = names_in(&layout.outside(&parent)).unwrap_or_default();
    sdks.retain(|name| name.starts_with(start));
    sdks.iter()
        .flat_map(|sdk| {
            folders.iter().map(|folder| layout.inside(&format!("{parent}/{sdk}/{folder}"))).collect::<Vec<_>>()
        })
        .collect()
}
