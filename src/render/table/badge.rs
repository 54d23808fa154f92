//! A column's badge as an SVG file that loads nothing.

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use crate::model::Evidence;
use crate::table::Badge;

const TEMPLATE: &str = include_str!("badge.svg");
/// The pixels on each side of a part's text.
const PADDING: usize = 6;
const CHARACTER_WIDTH: usize = 6;

/// One coloured stretch of a badge, and its text, in pixels from the left.
#[derive(Serialize)]
struct Part<'a> {
    text: &'a str,
    fill: &'a str,
    x: usize,
    width: usize,
}

pub(crate) fn svg(badge: &Badge) -> String {
    // The colour shows the kind of evidence. Green or red would be read as a grade.
    let fill = match badge.evidence {
        _ if badge.incomplete => "#9a5b00",
        Evidence::Measured => "#0b57c2",
        Evidence::Simulated => "#64279f",
        Evidence::Documented | Evidence::NoData => "#6b7380",
    };
    let mut width = 0;
    let parts = [
        (&badge.subject, "#2b313a"),
        (&badge.tally, "#4a535f"),
        (&badge.basis, fill),
    ];
    let parts = parts.map(|(text, fill)| {
        // No font is embedded, so the viewer stretches the text to this width.
        let part = Part {
            text,
            fill,
            x: width,
            width: textwrap::core::display_width(text) * CHARACTER_WIDTH + 2 * PADDING,
        };
        width += part.width;
        part
    });
    let (parts, label, details) = (Serde(parts), badge.text(), badge.details.join("\n"));
    let context = context! { parts, label, details, width, padding => PADDING };
    // minijinja escapes values in a template whose name ends in `.xml`.
    let text = Environment::new().render_named_str("badge.xml", TEMPLATE, context);
    text.expect("the template is valid") + "\n"
}
