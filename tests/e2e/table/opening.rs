//! What the page opens on, and the badges behind its headings, in Chromium.

use serde_json::json;

use super::fixtures::hostile_desk;
use super::only_reports;
use super::tab::Page;

#[test]
#[ignore = "needs chromium"]
fn old_versions_are_behind_a_switch_and_a_heading_gives_its_badge() {
    let mut page = Page::usual();
    page.open("");
    let first = ["upstream-1.25", "eks-documented-1.22"];
    assert_eq!(columns(&mut page, "#first-view")[..2], first);
    page.click("#older");
    assert_eq!(page.browser.eval("location.hash"), "#overview?older=1");
    assert_eq!(columns(&mut page, "#first-view")[1], "upstream-1.24");
    page.open("#matrix");
    assert_eq!(columns(&mut page, "#requests")[..2], first);
    page.click("[name=older]");
    assert_eq!(columns(&mut page, "#requests")[1], "upstream-1.24");

    page.open("#overview?purpose=user");
    assert_eq!(page.count("dialog [href$='column=upstream-1.24']"), 0);
    page.click("dialog [href$='older=1']");
    page.shows("dialog [href$='column=upstream-1.24']", "✓ yes");

    // No evidence and too little look the same.
    page.open("");
    let looks = "Array.from(new Set(Array.from(document.querySelectorAll('#first-view .unknown'),
        (cell) => `${cell.className}: ${cell.textContent}`)))";
    assert_eq!(page.browser.eval(looks), json!(["cell unknown: ? unknown"]));

    for (view, column, words, file) in [
        ("#overview", "upstream-1.25", "(measured)", "upstream-1.25"),
        ("#matrix", first[1], "(documented)", first[1]),
        (
            "#controllers",
            "approver-1",
            "as approver",
            "approver-k0s-1.34.10",
        ),
    ] {
        page.open(view);
        page.click(&format!("{view} thead [data-column='{column}']"));
        page.shows("dialog[open] pre", words);
        page.shows("dialog[open] pre", &format!("](badges/{file}.svg)]"));
        assert!(is_drawn(&mut page), "{column}");
    }
    page.was_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_team_sees_its_own_clusters_and_no_empty_view() {
    let mut page = Page::of(only_reports::fleet(), "--only-reports");
    page.open("");
    let expected = [34, 33, 24].map(|minor| format!("upstream-1.{minor}-prod"));
    assert_eq!(columns(&mut page, "#first-view"), expected);
    page.shows("#overview .notes", " workloads.");
    assert_eq!(
        page.count(".switch:not([hidden]), .warning, .documented"),
        0
    );
    assert_eq!(page.count("nav [href='#controllers']"), 0);
    page.click("[data-purpose=user] td a");
    page.shows("dialog[open] .strip", "prod 1.33");
    page.was_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn foreign_words_stay_text_in_a_badges_markdown() {
    let mut page = Page::of(hostile_desk(), "--only-reports");
    page.open("");
    page.click("#first-view thead a");
    page.shows("dialog[open] pre", "&lt;img id=pwned");
    assert!(is_drawn(&mut page));
    let snippet = page
        .browser
        .eval("document.querySelector('dialog pre').textContent");
    let parts = pulldown_cmark::Parser::new(snippet.as_str().unwrap());
    let markup = parts.filter(|part| !matches!(part, pulldown_cmark::Event::Text(_)));
    // A paragraph, a link and an image, each opened and closed.
    assert_eq!(markup.count(), 6, "{snippet}");
    page.was_quiet();
}

/// The ids of the columns of a table that can be seen, from left to right.
fn columns(page: &mut Page, table: &str) -> Vec<String> {
    let ids = page.browser.eval(&format!(
        "Array.from(document.querySelectorAll('{table} thead a'))
            .filter((link) => link.checkVisibility()).map((link) => link.dataset.column)"
    ));
    serde_json::from_value(ids).unwrap()
}

fn is_drawn(page: &mut Page) -> bool {
    let decoded = "document.querySelector('dialog img').decode().then(() => true, () => false)";
    page.browser.eval(decoded) == true
}
