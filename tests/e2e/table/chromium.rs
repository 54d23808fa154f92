//! Drives headless Chromium over its debugging pipe. It opens files, and can resolve no host.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: [&str; 7] = [
    "--headless",
    "--remote-debugging-pipe",
    // CI may run as root, where Chromium has no sandbox.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// A browser with one tab.
pub struct Chromium {
    process: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
    /// The messages from the browser that were not replies to a command.
    pub events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let program = which::which("chromium").expect("chromium is on PATH");
        let profile = TempDir::new().unwrap();
        // Chromium reads commands from descriptor 3 and answers on 4.
        let mut process = Command::new("sh")
            .args([
                "-c",
                r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
                "sh",
            ])
            .arg(program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (commands, output) = (
            process.stdin.take().unwrap(),
            process.stdout.take().unwrap(),
        );
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let texts = BufReader::new(output).split(0).map_while(Result::ok);
            texts
                .flat_map(|text| serde_json::from_slice(&text))
                .try_for_each(|message| sender.send(message))
        });
        let events = Vec::new();
        let mut browser = Self {
            process,
            commands,
            messages,
            session: None,
            sent: 0,
            events,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call(
            "Emulation.setFocusEmulationEnabled",
            json!({"enabled": true}),
        );
        browser.resize(1440, 900);
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut command = json!({"id": self.sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.commands
            .write_all(format!("{command}\0").as_bytes())
            .unwrap();
        let id = self.sent;
        let mut answer = self.wait_for(|message| message["id"] == id);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    /// Loads a file afresh, at `fragment`.
    pub fn open(&mut self, file: &Path, fragment: &str) {
        for url in [
            "about:blank".to_owned(),
            format!("file://{}{fragment}", file.display()),
        ] {
            let before = self.events.len();
            self.call("Page.navigate", json!({"url": url}));
            let is_load = |event: &Value| event["method"] == "Page.loadEventFired";
            if !self.events[before..].iter().any(is_load) {
                self.wait_for(is_load);
            }
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The value of an expression, or of the promise that it gives.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(
            answer["exceptionDetails"].is_null(),
            "{expression}: {answer}"
        );
        answer["result"]["value"].take()
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(Duration::from_secs(180));
            match message.expect("Chromium answers") {
                wanted if is_wanted(&wanted) => return wanted,
                event => self.events.push(event),
            }
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let asked = self
            .commands
            .write_all(b"{\"id\":0,\"method\":\"Browser.close\"}\0");
        // The channel closes when the browser has gone.
        while asked.is_ok() && self.messages.recv_timeout(Duration::from_secs(20)).is_ok() {}
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
