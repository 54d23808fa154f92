//! Finding a user's files and reading them as text, within a size limit and in UTF-8 or UTF-16.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use encoding_rs::UTF_8;

const MAX_FILES: usize = 10_000;

/// Every file that [`open`] has opened, so that no output replaces one.
static OPENED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Opens one of the user's files for reading.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    opened.extend(path.canonicalize());
    Ok(file)
}

/// Whether this process has opened the file as an input, by this path or through a link.
pub(crate) fn was_opened(path: &Path) -> bool {
    let opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    path.canonicalize().is_ok_and(|path| opened.contains(&path))
}

/// Reads a file as UTF-8, or as UTF-16 if it starts with that byte order mark.
pub(crate) fn read_text(path: &Path, limit_bytes: u64) -> Result<String, InputError> {
    let name = path.display().to_string();
    match open(path) {
        Ok(file) => read_text_from(file, &name, limit_bytes),
        Err(cause) => Err(InputError::Unreadable { name, cause }),
    }
}

/// Like [`read_text`], for a stream that errors call `name`. Reads at most one byte past the limit.
pub(crate) fn read_text_from(
    reader: impl Read,
    name: &str,
    limit_bytes: u64,
) -> Result<String, InputError> {
    let name = name.to_owned();
    let mut bytes = Vec::new();
    let mut limited = reader.take(limit_bytes.saturating_add(1));
    if let Err(cause) = limited.read_to_end(&mut bytes) {
        return Err(InputError::Unreadable { name, cause });
    }
    if bytes.len() as u64 > limit_bytes {
        return Err(InputError::TooLarge { name, limit_bytes });
    }

    match UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => Err(InputError::NotText {
            name,
            line: 1 + text
                .lines()
                .take_while(|line| !line.contains('\u{fffd}'))
                .count(),
            encoding: encoding.name(),
        }),
    }
}

/// Names the first line on which a no-break space stands where YAML or TOML needs a plain one.
/// Text copied from a web page looks right and is not, so add this to any error about the file.
pub(crate) fn no_break_space(name: &str, text: &str) -> Option<String> {
    let is_word = |next: Option<char>| next.is_some_and(char::is_alphanumeric);
    let line = text.lines().position(|line| {
        let line = line.trim_start_matches([' ', '\t']);
        let mut spaces = line.match_indices(['\u{a0}', '\u{202f}']);
        !line.starts_with('#')
            && spaces.any(|(at, space)| {
                let (before, after) = (&line[..at], &line[at + space.len()..]);
                !is_word(before.chars().next_back()) || !is_word(after.chars().next())
            })
    })?;
    let advice = "has a no-break space, as web pages do; replace it with a plain space";
    Some(format!("{name}:{}: this line {advice}", line + 1))
}

/// The files below `folder` that end in one of `extensions`, sorted, hidden ones left out.
pub(crate) fn files_in(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, InputError> {
    let hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.')
    };
    let walk = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name();
    let name = || folder.display().to_string();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !hidden(entry)) {
        let entry = entry.map_err(|cause| InputError::UnreadableFolder {
            name: name(),
            cause,
        })?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file()
            && extensions
                .iter()
                .any(|wanted| extension.eq_ignore_ascii_case(wanted))
        {
            files.push(entry.into_path());
        }
        if files.len() > MAX_FILES {
            return Err(InputError::TooManyFiles { name: name() });
        }
    }
    Ok(files)
}

/// Why an input could not be read. No message quotes the input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    /// The operating system refused.
    #[error("cannot read {name}: {cause}")]
    Unreadable {
        name: String,
        #[source]
        cause: io::Error,
    },
    /// A folder, or something below it, cannot be listed.
    #[error("{name}: {cause}")]
    UnreadableFolder {
        name: String,
        #[source]
        cause: walkdir::Error,
    },
    #[error("{name}: more than {MAX_FILES} files")]
    TooManyFiles { name: String },
    /// There is more than the caller allows.
    #[error("{name} is larger than the limit of {}", size(*limit_bytes))]
    TooLarge { name: String, limit_bytes: u64 },
    /// Some bytes are not text in the input's encoding.
    #[error("{name}:{line}: not valid {encoding}; save the file as UTF-8")]
    NotText {
        name: String,
        line: usize,
        encoding: &'static str,
    },
}

fn size(bytes: u64) -> String {
    match bytes.trailing_zeros() {
        20..64 => format!("{} MiB", bytes >> 20),
        10..20 => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        read_text_from(bytes, "in", 64).map_err(|error| error.to_string())
    }

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        marked.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "a: é\r\nb: 𝄞\n";
        for bytes in [
            text.as_bytes().to_vec(),
            format!("\u{feff}{text}").into_bytes(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
        ] {
            assert_eq!(read(&bytes).unwrap(), text);
        }
        assert_eq!(read(b"").unwrap(), "");
    }

    #[test]
    fn bad_bytes_are_placed_on_their_line() {
        let latin1 = read(b"a\nb\ncaf\xe9\nd\n").unwrap_err();
        assert!(latin1.starts_with("in:3: not valid UTF-8"), "{latin1}");

        let mut odd = utf16("a\nb", u16::to_le_bytes);
        odd.push(0);
        let odd = read(&odd).unwrap_err();
        assert!(odd.starts_with("in:2: not valid UTF-16LE"), "{odd}");
    }

    #[test]
    fn the_limit_is_exact_and_ends_an_endless_stream() {
        assert_eq!(read(&[b'x'; 64]).unwrap().len(), 64);
        assert_eq!(
            read(&[b'x'; 65]).unwrap_err(),
            "in is larger than the limit of 64 bytes"
        );
        let endless = read_text_from(io::repeat(0), "in", 1 << 20).unwrap_err();
        assert_eq!(endless.to_string(), "in is larger than the limit of 1 MiB");
    }

    #[test]
    fn a_no_break_space_is_named_unless_it_is_in_a_comment_or_between_words() {
        let line =
            |text: &str| no_break_space("in", &format!("a\n{}", text.replace('~', "\u{a0}")));
        for text in ["~~a: b", "a:~b", "a: b~", "-~a", "a~= 1", "a =~1", "~# a"] {
            assert!(
                line(text)
                    .unwrap()
                    .starts_with("in:2: this line has a no-break")
            );
        }
        for text in ["a: b", "  # a:~b", "a = '10~s'"] {
            assert_eq!(line(text), None, "{text}");
        }
    }

    #[test]
    fn a_missing_file_and_a_folder_are_named() {
        let folder = tempfile::tempdir().unwrap();
        for path in [folder.path().join("absent"), folder.path().to_owned()] {
            let message = read_text(&path, 64).unwrap_err().to_string();
            let start = format!("cannot read {}: ", path.display());
            assert!(message.starts_with(&start), "{message}");
        }
    }
}
