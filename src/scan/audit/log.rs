//! Reads a log one record at a time, be it JSON lines or one long document.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use memchr::memmem::{self, Finder};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::clients::Clients;
use super::envelope;
use super::event::{Event, RESOURCE};

/// An API server takes no object over 3 MiB, though a list of them may be longer.
const LONGEST_LINE: u64 = 16 << 20;
/// The keys under which an export holds its records.
const LISTS: [&str; 6] = [
    "events",
    "logEvents",
    "results",
    "entries",
    "records",
    "items",
];

/// Whether a file that starts with `head` is an audit log.
pub(crate) fn is_log(head: &[u8]) -> bool {
    has_events(head) && (starts_as_json(head) || has_a_record_a_line(head))
}

fn has_events(text: &[u8]) -> bool {
    let signs = [
        "auditID\"",
        "auditID\\\"",
        "\"AuditId\"",
        "\"protoPayload\"",
        "\"logStreamName\"",
        "\"logEvents\"",
    ];
    signs
        .iter()
        .any(|sign| memmem::find(text, sign.as_bytes()).is_some())
}

fn starts_as_json(head: &[u8]) -> bool {
    matches!(head.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// A record may follow a time stamp, and lines of other logs may come between.
fn has_a_record_a_line(head: &[u8]) -> bool {
    let is_record = |line: &[u8]| {
        let json = from_brace(line).trim_ascii_end();
        !line.starts_with(b" ")
            && has_events(json)
            && serde_json::from_slice::<IgnoredAny>(json).is_ok()
    };
    head.split(|byte| *byte == b'\n').any(is_record)
}

fn from_brace(line: &[u8]) -> &[u8] {
    &line[memchr::memchr(b'{', line).unwrap_or(line.len())..]
}

/// Adds the events of a log, whose `head` is already read, to `clients`.
pub(crate) fn read(
    file: &str,
    head: &[u8],
    rest: impl Read,
    clients: &mut Clients,
) -> io::Result<()> {
    let log = BufReader::with_capacity(256 << 10, head.chain(rest));
    let mut each = |line, event| clients.add(file, line, event);
    if has_a_record_a_line(head) {
        read_lines(log, &mut each)
    } else {
        read_documents(log, &mut each)
    }
}

/// Only a line that names the resource is parsed.
fn read_lines(
    mut log: impl BufRead,
    each: &mut impl FnMut(usize, Option<Event>),
) -> io::Result<()> {
    let (resource, mut line, mut number) = (Finder::new(RESOURCE), Vec::new(), 1);
    while (&mut log).take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        if resource.find(&line).is_some() {
            let json = from_brace(&line).trim_ascii_end();
            let json = json.strip_suffix(b",").unwrap_or(json);
            match serde_json::from_slice::<Event>(json) {
                Ok(event) if !event.verb.is_empty() => each(number, Some(event)),
                // The server's other logs name the resource too.
                _ if !has_events(&line) => {}
                _ => {
                    let mut is_damaged = false;
                    read_documents(json, &mut |_, event| match event {
                        Some(event) => each(number, Some(event)),
                        None => is_damaged = true,
                    })?;
                    if is_damaged && envelope::is_about_requests(&line) {
                        each(number, None);
                    }
                }
            }
        }
        number += usize::from(line.ends_with(b"\n"));
        line.clear();
    }
    Ok(())
}

fn read_documents(
    log: impl BufRead,
    each: &mut impl FnMut(usize, Option<Event>),
) -> io::Result<()> {
    let line = Cell::new(1);
    let mut json = serde_json::Deserializer::from_reader(Counted(log, &line));
    while json.end().is_err() {
        match (Records { line: &line, each }).deserialize(&mut json) {
            Ok(()) => {}
            Err(error) if error.is_io() => return Err(error.into()),
            Err(_) => {
                each(line.get(), None);
                break;
            }
        }
    }
    Ok(())
}

/// A reader that keeps the number of the line that it is on.
struct Counted<'a, R>(R, &'a Cell<usize>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        let breaks = buffer[..length].iter().filter(|byte| **byte == b'\n');
        self.1.set(self.1.get() + breaks.count());
        Ok(length)
    }
}

/// Reads a record, or a list of them, without ever holding a whole list.
struct Records<'a, F> {
    line: &'a Cell<usize>,
    each: &'a mut F,
}

impl<'de, F: FnMut(usize, Option<Event>)> DeserializeSeed<'de> for Records<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, F: FnMut(usize, Option<Event>)> Visitor<'de> for Records<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("audit records")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        envelope::each_event(text.into(), &mut |event| {
            (self.each)(self.line.get(), event)
        });
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { line, each } = self;
        while items.next_element_seed(Records { line, each })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (Self { line, each }, mut fields) = (self, Map::new());
        let start = line.get();
        while let Some(key) = map.next_key::<String>()? {
            if LISTS.contains(&key.as_str()) {
                map.next_value_seed(Records { line, each })?
            } else {
                drop(fields.insert(key, map.next_value::<Value>()?))
            }
        }
        envelope::each_event(fields.into(), &mut |event| each(start, event));
        Ok(())
    }
}
