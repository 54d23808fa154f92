//! Holds `src/` to the architecture: which file may import which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The modules that use no disk, network or clock.
const PURE: [&str; 14] = [
    "trust",
    "access",
    "assessment",
    "causes",
    "model",
    "rules",
    "knowledge",
    "judge",
    "check",
    "explain",
    "who_can",
    "table",
    "verify",
    "render",
];

/// A module's path below the crate.
type Module = Vec<String>;

/// The files that the program is made of, without comments and tests.
fn sources() -> BTreeMap<Module, String> {
    fn read(module: Module, all: &mut BTreeMap<Module, String>) {
        let stem: PathBuf = Path::new("src").join(module.join("/"));
        let files = [
            stem.join("lib.rs"),
            stem.join("mod.rs"),
            stem.with_extension("rs"),
        ];
        let text = files
            .iter()
            .find_map(|file| std::fs::read_to_string(file).ok());
        let text = text.expect("a module has a file");
        let lines = text
            .split("#[cfg(test)]\nmod tests {")
            .take(1)
            .flat_map(str::lines);
        let (mut code, mut is_test) = (String::new(), false);
        for line in lines.filter(|line| !line.trim().starts_with("//")) {
            let child = line
                .split_once("mod ")
                .and_then(|(_, name)| name.strip_suffix(';'));
            match child {
                Some(child) if !is_test => read([&module[..], &[child.into()]].concat(), all),
                Some(_) => {}
                None => code.extend([line, "\n"]),
            }
            is_test = line == "#[cfg(test)]";
        }
        all.insert(module, code);
    }
    let mut all = BTreeMap::new();
    read(Module::new(), &mut all);
    all
}

/// Every path in `code`, with the braces of `use` multiplied out.
fn paths(code: &str) -> Vec<Vec<&str>> {
    let (mut found, mut prefixes, mut path) = (Vec::new(), vec![Vec::new()], Vec::new());
    for piece in code.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        let opens_a_list = piece == "{" && !path.is_empty();
        if path.is_empty() && !word.is_empty() {
            path.extend(prefixes.last().into_iter().flatten());
        }
        path.extend((!word.is_empty()).then_some(word));
        if opens_a_list {
            prefixes.push(std::mem::take(&mut path));
        } else if !piece.ends_with(':') {
            found.push(std::mem::take(&mut path));
            if piece.ends_with('}') && prefixes.len() > 1 {
                prefixes.pop();
            }
        }
    }
    found.retain(|path| path.len() > 1);
    found
}

/// The file that defines what `path` names in `from`, if it is one of ours.
fn defining_file(all: &BTreeMap<Module, String>, from: &Module, path: &[&str]) -> Option<Module> {
    let mut at = from.clone();
    for (index, name) in path.iter().enumerate() {
        let child = [&at[..], &[(*name).to_owned()]].concat();
        match *name {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ if all.contains_key(&child) => at = child,
            _ if index == 0 => return None,
            _ => {
                let imports = all[&at].split("use ").skip(1);
                let mut imports = imports
                    .flat_map(|rest| paths(rest.split_inclusive(';').next().unwrap_or_default()));
                return match imports.find(|import| import.last() == Some(name)) {
                    Some(import) => defining_file(all, &at, &import),
                    None => Some(at),
                };
            }
        }
    }
    // A module's name alone brings in nothing.
    None
}

/// The files that each file takes something from. Passing a name on takes nothing.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let all = sources();
    let of = |(module, code): (&Module, &String)| {
        let named = paths(code);
        let is_passed_on = |path: &[&str]| {
            let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.filter(|word| Some(word) == path.last()).count() == 1
                && code.split(';').any(|statement| {
                    statement.trim_start().starts_with("pub")
                        && statement.contains(" use ")
                        && paths(&format!("{statement};"))
                            .iter()
                            .any(|passed_on| passed_on == path)
                })
        };
        let homes = named
            .iter()
            .filter(|path| !is_passed_on(path))
            .filter_map(|path| {
                // `csr::get`, after `use super::csr`.
                let import = named.iter().find_map(|import| {
                    let import = import.strip_suffix(&["self"]).unwrap_or(import);
                    (import.len() > 1 && import.last() == path.first()).then_some(import)
                });
                defining_file(&all, module, path)
                    .or_else(|| defining_file(&all, module, &[import?, &path[1..]].concat()))
            });
        (
            module.clone(),
            homes.filter(|home| home != module).collect(),
        )
    };
    all.iter().map(of).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    assert!(
        imports.values().flatten().count() > 300,
        "too few were read"
    );
    let mut circles = BTreeMap::new();
    for start in imports.keys() {
        let (mut routes, mut seen) = (vec![vec![start]], BTreeSet::new());
        let mut index = 0;
        while let Some(route) = routes.get(index).cloned() {
            let next = &imports[route[route.len() - 1]];
            if next.contains(start) {
                let names: Vec<_> = route.iter().map(|module| module.join("/")).collect();
                circles.insert(BTreeSet::from_iter(route), names.join(" -> "));
                break;
            }
            let unseen = next.iter().filter(|module| seen.insert(*module));
            routes.extend(unseen.map(|module| [&route[..], &[module]].concat()));
            index += 1;
        }
    }
    let circles: Vec<_> = circles.into_values().collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn facts_flow_one_way() {
    let mut wrong = Vec::new();
    for (module, imports) in imports() {
        let from = module.first().map_or("", String::as_str);
        for import in imports {
            let to = import.first().map_or("", String::as_str);
            let is_allowed = match from {
                _ if from == to || from.is_empty() => true,
                "model" => false,
                "cluster" => ["model", "pki", "input"].contains(&to),
                "runner" => !["rules", "knowledge", "judge", "render", "cli"].contains(&to),
                _ if PURE.contains(&from) => {
                    !["cluster", "harness", "runner", "input", "cli"].contains(&to)
                }
                _ => to != "cli",
            };
            if !is_allowed {
                wrong.push(format!("{} -> {}", module.join("/"), import.join("/")));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn meaning_needs_no_disk_network_or_clock() {
    let effects = [
        "std::fs",
        "std::net::Tcp",
        "std::env",
        "::now(",
        ".is_file(",
        "::read(",
        "tokio",
    ];
    for (module, code) in sources() {
        let is_pure = module
            .first()
            .is_some_and(|top| PURE.contains(&top.as_str()));
        let effect = effects
            .iter()
            .find(|effect| is_pure && code.contains(**effect));
        assert_eq!(effect, None, "in {}", module.join("/"));
    }
}
