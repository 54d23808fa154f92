//! The size of the table's page and the speed of its filters, with every published report and with
//! ten times as many. Needs `chromium`. With `SCREENSHOTS=DIR`, it also saves pictures of the page.

#[cfg(unix)]
#[path = "../tests/e2e/table/chromium.rs"]
mod chromium;

#[cfg(unix)]
fn main() {
    page::main();
}

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
mod page {
    use std::fs;
    use std::path::Path;
    use std::process::Command;

    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::{Value, json};

    use crate::chromium::Chromium;

    const ROUNDS: usize = 5;
    const FILTERS: [(&str, &str); 6] = [
        ("signer", "kubernetes.io/kubelet-serving"),
        ("usages", "client auth"),
        ("subject", "node"),
        ("api", "v1beta1"),
        ("outcome", "stalled"),
        ("q", "usage"),
    ];

    pub fn main() {
        let reports = Path::new(env!("CARGO_MANIFEST_DIR")).join("reports/upstream");
        let mut browser = Chromium::start();
        browser.call("Performance.enable", json!({}));
        println!(
            "reports  page MB  load ms  filter ms: median  worst  processor ms: median  worst"
        );
        for copies in [1, 10] {
            let folder = tempfile::tempdir().unwrap();
            let count = copy(&reports, folder.path(), copies);
            let page = folder.path().join("index.html");
            let mut table = Command::new(env!("CARGO_BIN_EXE_csrprobe"));
            table
                .arg("table")
                .arg(folder.path())
                .args(["--format", "html", "--out"])
                .arg(&page);
            assert!(table.status().unwrap().success());

            browser.open(&page, "#matrix?older=1");
            let load = browser.eval("performance.getEntriesByType('navigation')[0].domComplete");
            let (clock, processor) = filter_times(&mut browser).into_iter().unzip();
            let ([clock, worst_clock], [processor, worst]) = (spread(clock), spread(processor));
            println!(
                "{count:7}  {:7.2}  {:7.0}  {clock:17.0}  {worst_clock:5.0}  {processor:20.0}  {worst:5.0}",
                fs::metadata(&page).unwrap().len() as f64 / 1e6,
                load.as_f64().unwrap(),
            );
            if let (1, Some(pictures)) = (copies, std::env::var_os("SCREENSHOTS")) {
                screenshots(&mut browser, &page, Path::new(&pictures));
            }
        }
    }

    /// Every copy but the first gets a label, so that none is merged with another.
    fn copy(from: &Path, to: &Path, copies: usize) -> usize {
        let mut count = 0;
        for file in fs::read_dir(from).unwrap() {
            let text = fs::read(file.unwrap().path()).unwrap();
            let mut report: Value = serde_json::from_slice(&text).unwrap();
            for _ in 0..copies {
                count += 1;
                fs::write(to.join(format!("{count}.json")), report.to_string()).unwrap();
                report["label"] = json!(format!("copy {count}"));
            }
        }
        count
    }

    /// Milliseconds from a filter's input event until the next frame is drawn: by the clock, and of
    /// the page's own thread, which a busy machine disturbs less.
    fn filter_times(browser: &mut Chromium) -> Vec<(f64, f64)> {
        let set = FILTERS.iter().flat_map(|(name, value)| {
            [value, ""]
                .map(|value| format!("const control = form.{name}; control.value = '{value}'"))
        });
        let toggle = "const control = form.differ; control.checked = !control.checked".to_owned();
        let changes: Vec<_> = set.chain([toggle.clone(), toggle]).collect();
        let time = |change: &String| {
            let script = format!(
                "(async () => {{
                    const form = document.getElementById('filters').elements;
                    {change};
                    const start = performance.now();
                    control.dispatchEvent(new Event('input', {{ bubbles: true }}));
                    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
                    return performance.now() - start;
                }})()"
            );
            std::thread::sleep(std::time::Duration::from_millis(200));
            let before = thread_time(browser);
            (
                browser.eval(&script).as_f64().unwrap(),
                thread_time(browser) - before,
            )
        };
        changes
            .iter()
            .cycle()
            .take(ROUNDS * changes.len())
            .map(time)
            .collect()
    }

    fn thread_time(browser: &mut Chromium) -> f64 {
        let answer = browser.call("Performance.getMetrics", json!({}));
        let mut metrics = answer["metrics"].as_array().unwrap().iter();
        metrics
            .find(|metric| metric["name"] == "ThreadTime")
            .unwrap()["value"]
            .as_f64()
            .unwrap()
            * 1e3
    }

    /// The median and the worst.
    fn spread(mut times: Vec<f64>) -> [f64; 2] {
        times.sort_by(f64::total_cmp);
        [times[times.len() / 2], times[times.len() - 1]]
    }

    fn screenshots(browser: &mut Chromium, page: &Path, folder: &Path) {
        let views = [
            ("overview", ""),
            ("older", "#overview?older=1"),
            ("badge", "#overview?column=upstream-1.34"),
            ("cell", "#overview?purpose=user&column=eks-documented-1.22"),
            ("purpose", "#overview?purpose=no-key-encipherment"),
            ("matrix", "#matrix"),
            (
                "compare",
                "#matrix?a=upstream-1.24&b=upstream-1.25&differ=1",
            ),
            ("timeline", "#timeline"),
        ];
        fs::create_dir_all(folder).unwrap();
        for (look, scheme, width) in [
            ("phone", "light", 390),
            ("dark", "dark", 1600),
            ("light", "light", 1600),
        ] {
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            browser.call("Emulation.setEmulatedMedia", media);
            browser.resize(width, 960);
            for (view, fragment) in views {
                browser.open(page, fragment);
                let picture = browser.call("Page.captureScreenshot", json!({}));
                let bytes = BASE64_STANDARD
                    .decode(picture["data"].as_str().unwrap())
                    .unwrap();
                fs::write(folder.join(format!("{view}-{look}.png")), bytes).unwrap();
            }
        }
        browser.resize(1440, 900);
    }
}
