//! A `Requires-Dist` line, read as an installer on a cell's system reads it.

use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};

use crate::{Os, VersionSpecifiers, normalize_name, requirement_name};

/// A distribution that another one asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependency {
    /// Normalised, as are the extras.
    pub name: String,
    pub extras: Vec<String>,
    versions: String,
    marker: Option<String>,
}

impl Dependency {
    /// Never fails, because sources hold specifiers that only installers forgive.
    pub fn parse(line: &str) -> Self {
        let (wanted, marker) = line.split_once(';').map_or((line, None), |(wanted, marker)| (wanted, Some(marker)));
        let extras = wanted.split_once('[').and_then(|(_, rest)| rest.split_once(']')).unwrap_or_default().0;
        let extras = extras.split(',').map(|extra| normalize_name(extra.trim())).filter(|extra| !extra.is_empty());
        let versions =
            wanted.find(['<', '>', '=', '!', '~']).map_or("", |at| wanted[at..].trim_end_matches([')', ' ']));
        let (versions, marker) = (versions.to_owned(), marker.map(str::to_owned));
        Self { name: requirement_name(wanted), extras: extras.collect(), versions, marker }
    }

    /// A range or a version that cannot be read allows all.
    pub fn allows(&self, version: &str) -> bool {
        let range = self.versions.parse::<VersionSpecifiers>().ok();
        range.zip(version.parse().ok()).is_none_or(|(range, version)| range.contains(&version))
    }

    /// Whether it holds for CPython `version` on x86-64, with this extra asked for. A marker that cannot be read holds.
    pub fn applies(&self, os: Os, version: &str, extra: Option<&str>) -> bool {
        let marker = self.marker.as_ref().and_then(|marker| marker.parse::<MarkerTree>().ok());
        let extras: Vec<ExtraName> = extra.iter().filter_map(|extra| extra.parse().ok()).collect();
        marker.zip(machine(os, version)).is_none_or(|(marker, machine)| marker.evaluate(&machine, &extras))
    }
}

/// The name and the range of versions.
impl std::fmt::Display for Dependency {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.name, self.versions)
    }
}

fn machine(os: Os, version: &str) -> Option<MarkerEnvironment> {
    let (os_name, platform_machine, platform_system, sys_platform) = match os {
        Os::Linux => ("posix", "x86_64", "Linux", "linux"),
        Os::Windows => ("nt", "AMD64", "Windows", "win32"),
    };
    let series = version.split('.').take(2).collect::<Vec<_>>().join(".");
    MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
        implementation_name: "cpython",
        implementation_version: version,
        os_name,
        platform_machine,
        platform_python_implementation: "CPython",
        platform_release: "",
        platform_system,
        platform_version: "",
        python_full_version: version,
        python_version: &series,
        sys_platform,
    })
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_judged_for_the_cell_and_the_extra() {
        let applies = |line, extra| Dependency::parse(line).applies(Os::Linux, "3.12.4", extra);
        assert!(applies("a>=1.8.*", None) && applies("a; python_version >= '3.12'", None));
        assert!(!applies("a; sys_platform == 'win32'", None) && !applies("a; python_version < '3.9'", None));
        assert!(!applies("a; extra == 'Plot_It'", None) && applies("a; extra == 'Plot_It'", Some("plot-it")));
        assert!(applies("a; 'gpu' in unheard_of", None));
        let Dependency { name, extras, .. } = Dependency::parse("Cuda_Toolkit[cuBLAS, nv_tx] (==13.0)");
        assert_eq!((name.as_str(), extras), ("cuda-toolkit", vec!["cublas".to_owned(), "nv-tx".to_owned()]));
    }
}
