//! What the files near a manifest say of it: that it is a patch, or is filled in by a script.

use std::path::Path;

use super::text::pattern;
use super::tree::Node;
use super::yaml;
use crate::input;

const LARGEST: u64 = 1 << 20;
const MAX_FILES: usize = 1000;

/// Whether a kustomization in its folder, or in one of the two above, lists it as a patch.
pub(super) fn is_patch(path: &Path) -> bool {
    let Ok(manifest) = path.canonicalize() else {
        return false;
    };
    manifest.ancestors().skip(1).take(3).any(|folder| {
        let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
        let read = |name| input::read_text(&folder.join(name), LARGEST).ok();
        let names_manifest = |patch: &Node| {
            let file = patch.get("path").unwrap_or(patch).text();
            file.is_some_and(|file| {
                folder
                    .join(file)
                    .canonicalize()
                    .is_ok_and(|patch| patch == manifest)
            })
        };
        let mut is_listed = false;
        // A kustomization that does not parse lists nothing.
        let _ = yaml::each_document(
            &names.into_iter().find_map(read).unwrap_or_default(),
            |kustomization| {
                let lists =
                    ["patches", "patchesStrategicMerge"].map(|key| kustomization.get(key)?.items());
                is_listed |= lists.into_iter().flatten().flatten().any(names_manifest);
                Ok(())
            },
        );
        is_listed
    })
}

/// The text of a script in its folder, or in the one above, that gives it to envsubst or sed.
pub(super) fn script_that_fills(path: &Path) -> Option<String> {
    let manifest = path.canonicalize().ok()?;
    let name = manifest.file_name()?.to_str()?;
    let is_script = |file: &Path| {
        let extension = file.extension().unwrap_or_default();
        ["", "sh", "bash", "mk"]
            .iter()
            .any(|known| extension == *known)
            && file.is_file()
    };
    let fills = |line: &str| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        words.any(|word| word == name) && pattern!(r"^[^#]*\b(envsubst|sed)\b").is_match(line)
    };
    manifest.ancestors().skip(1).take(2).find_map(|folder| {
        let files = folder.read_dir().ok()?.flatten().take(MAX_FILES);
        let mut scripts: Vec<_> = files
            .map(|file| file.path())
            .filter(|file| is_script(file))
            .collect();
        scripts.sort();
        let mut texts = scripts
            .iter()
            .flat_map(|file| input::read_text(file, LARGEST));
        texts.find(|text| text.replace("\\\n", " ").lines().any(fills))
    })
}
