//! Decides which members the normal form has, under which names, and rewrites its metadata.

use std::collections::BTreeMap;

use spokeshave_recipe::Rules;

use super::dist_info::{Contents, Files, GENERATED_TEXT, STALE, is_reserved};
use super::options::Normalize;
use super::{licenses, requires, rework::Rework};
use crate::headers::with_lf;
use crate::name::{canonical, is_tag};
use crate::wheel::name_problem;
use crate::{Headers, Member, Wheel, WheelError, WheelName};

/// The whole normal form but for RECORD.
pub(super) struct Layout<'a> {
    pub(super) name: WheelName,
    /// Everything outside `.dist-info`.
    pub(super) payload: BTreeMap<String, &'a Member>,
    /// By path inside `.dist-info`.
    pub(super) dist_info: Files<'a>,
    /// Set for an edited copy, which is normalised later.
    pub(super) edits: Option<&'a Rework>,
}

impl<'a> Layout<'a> {
    pub(super) fn plan(
        rules: &Rules,
        wheel: &'a Wheel,
        options: &Normalize,
        edits: Option<&'a Rework>,
    ) -> Result<Self, WheelError> {
        check(options)?;
        let mut name = wheel.name().clone();
        name.name = options.rename.as_deref().map_or(name.name, canonical);
        name.version = options.version.clone().unwrap_or(name.version);
        name.platform = options.platform.clone().unwrap_or(name.platform);
        if let Some(tag) = edits.and_then(|edits| edits.tag.clone()) {
            (name.python, name.abi) = tag;
        }

        let mut layout = Self { name, payload: BTreeMap::new(), dist_info: Files::new(), edits };
        layout.place_members(wheel)?;
        layout.rewrite_metadata(rules, wheel, options)?;
        for (path, bytes) in &options.dist_info_files {
            layout.dist_info.insert(path.clone(), Contents::Written(bytes.clone()));
        }
        Ok(layout)
    }

    /// The path of a file in the `dist-info` or `data` folder.
    pub(super) fn path_in(&self, folder: &str, path: &str) -> String {
        format!("{}-{}.{folder}/{path}", self.name.name, self.name.version)
    }

    fn place_members(&mut self, wheel: &'a Wheel) -> Result<(), WheelError> {
        for member in wheel.members() {
            let is_left_out = self.edits.is_some_and(|edits| edits.left_out.contains(&member.name));
            if is_left_out || member.name.split('/').any(|part| part == "__pycache__") {
                continue;
            }
            let path = match member.name.split_once('/') {
                Some((folder, path)) if folder == wheel.dist_info() => {
                    if !STALE.contains(&path) {
                        self.dist_info.insert(path.to_owned(), Contents::Copied(member));
                    }
                    continue;
                }
                Some((folder, path)) if is_data_folder(wheel, folder) => self.path_in("data", path),
                _ => member.name.clone(),
            };
            if self.payload.insert(path, member).is_some() {
                let problem = "appears in two `.data` folders";
                return Err(WheelError::Member { wheel: wheel.path().into(), member: member.name.clone(), problem });
            }
        }
        Ok(())
    }

    fn rewrite_metadata(&mut self, rules: &Rules, wheel: &Wheel, options: &Normalize) -> Result<(), WheelError> {
        let mut metadata = wheel.metadata()?;
        metadata.set("Version", [&self.name.version]);
        if let Some(rename) = &options.rename {
            metadata.set("Name", [rename]);
            requires::rename(&mut metadata, &wheel.name().name, rename);
        }
        requires::add(&mut metadata, &options.requires);
        licenses::add(&mut metadata, &mut self.dist_info, &options.licenses);
        self.write("METADATA", metadata.to_string());

        let mut tags = Headers::parse(&wheel.dist_info_text("WHEEL")?);
        let is_dotted = tags.get_all("Tag").any(|tag| tag.contains('.'));
        if options.platform.is_some() || self.edits.is_some() || (rules.expands_tag_lines && is_dotted) {
            tags.set("Tag", self.name.tags());
        }
        self.write("WHEEL", tags.to_string());

        for file in GENERATED_TEXT {
            if self.dist_info.contains_key(file) {
                self.write(file, with_lf(&wheel.dist_info_text(file)?));
            }
        }
        Ok(())
    }

    fn write(&mut self, file: &str, text: String) {
        self.dist_info.insert(file.to_owned(), Contents::Written(text.into_bytes()));
    }
}

/// Some backends spell the name in `NAME-VERSION.data` differently from both the file name and `.dist-info`.
fn is_data_folder(wheel: &Wheel, folder: &str) -> bool {
    folder.strip_suffix(".data").is_some_and(|stem| {
        wheel.dist_info().strip_suffix(".dist-info") == Some(stem)
            || stem.rsplit_once('-').is_some_and(|(name, _)| canonical(name) == wheel.name().name)
    })
}

fn check(options: &Normalize) -> Result<(), WheelError> {
    let refuse = |what, value: &String, help| Err(WheelError::Option { what, value: value.clone(), help });
    if let Some(name) = options.rename.iter().find(|name| !spokeshave_recipe::is_distribution_name(name)) {
        return refuse("distribution name", name, "use letters and digits, with `-`, `_` or `.` between them");
    }
    if let Some(tag) = options.platform.iter().find(|tag| !is_tag(tag)) {
        return refuse("platform tag", tag, "write it as a file name does, such as `manylinux_2_28_x86_64`");
    }
    if let Some(requirement) =
        options.requires.iter().find(|requirement| !spokeshave_recipe::is_requirement(requirement.trim()))
    {
        return refuse("requirement", requirement, "write one line, such as `triton>=3; sys_platform == 'linux'`");
    }
    if let Some(path) = options.licenses.keys().find(|path| name_problem(path).is_some() || path.trim() != *path) {
        return refuse("licence path", path, "give a path inside the source, with `/` between its parts");
    }
    if let Some(path) = options.dist_info_files.keys().find(|path| name_problem(path).is_some() || is_reserved(path)) {
        return refuse("`.dist-info` path", path, "give a relative path that is not one of the standard files");
    }
    Ok(())
}
