//! Downloads, from a stand-in for the Hub on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use assert_cmd::Command;

use super::checkpoint::Checkpoint;
use super::tiny::{Tiny, TinyFile};
use super::{Desk, inspect, sha256};
use crate::support::{assert_has, exits};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Default)]
struct State {
    files: BTreeMap<String, Vec<u8>>,
    token: Option<&'static str>,
    /// Another server, to which downloads are redirected.
    storage: Option<String>,
    /// Ends each download after this many bytes.
    cut: Option<usize>,
    /// How many requests get this status before any is answered.
    busy: (usize, u16),
    /// How many more downloads send any bytes.
    downloads_left: Option<usize>,
    damages: bool,
    /// Each request's first line and headers.
    requests: Vec<String>,
}

struct Hub {
    url: String,
    state: Arc<Mutex<State>>,
}

impl Hub {
    fn start(state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(state.into()),
        };
        let state = Arc::clone(&hub.state);
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|it| state.lock().unwrap().answer(it))
        });
        hub
    }

    fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env_remove("HF_HUB_OFFLINE")
            .env("HF_ENDPOINT", &self.url)
    }

    fn take_requests(&self) -> String {
        std::mem::take(&mut self.state.lock().unwrap().requests).join("\n")
    }
}

impl State {
    fn answer(&mut self, mut stream: TcpStream) {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            let mut pairs = lines.iter().filter_map(|line| line.split_once(": "));
            pairs
                .find(|pair| pair.0.eq_ignore_ascii_case(name))
                .map(|pair| pair.1)
        };
        let token = header("Authorization").and_then(|value| value.strip_prefix("Bearer "));
        let [method, target, ..] = lines[0].split(' ').collect::<Vec<_>>()[..] else {
            return;
        };
        let roots = ["main", COMMIT].map(|revision| format!("/o/Mini/resolve/{revision}/"));
        let file = roots.iter().find_map(|root| {
            self.files
                .get(&target.strip_prefix(root)?.replace("%20", " "))
        });
        let mut body = Vec::new();
        let head = match (file, &self.storage) {
            _ if self.busy.0 > 0 => {
                self.busy.0 -= 1;
                format!(
                    "{} Busy\r\nRetry-After: 0\r\nContent-Length: 0",
                    self.busy.1
                )
            }
            _ if self.token.is_some() && token != self.token => "401 No".into(),
            (None, _) => "404 No".into(),
            (Some(file), Some(storage)) => format!(
                "302 Found\r\nLocation: {storage}{target}\r\nX-Repo-Commit: {COMMIT}\r\nContent-Length: 0\r\n\
                 X-Linked-Etag: \"{}\"\r\nX-Linked-Size: {}",
                sha256(file),
                file.len()
            ),
            (Some(file), None) => {
                let from = header("Range").map(|range| {
                    range["bytes=".len()..]
                        .trim_end_matches('-')
                        .parse()
                        .unwrap()
                });
                body = file[from.unwrap_or(0)..].to_vec();
                let status = if from.is_some() { 206 } else { 200 };
                format!(
                    "{status} OK\r\nETag: \"{}\"\r\nX-Repo-Commit: {COMMIT}\r\nContent-Length: {}",
                    sha256(file),
                    body.len()
                )
            }
        };
        if self.damages {
            body.reverse();
        }
        body.truncate(if method == "HEAD" {
            0
        } else {
            self.cut.unwrap_or(usize::MAX)
        });
        if let Some(left) = self.downloads_left.as_mut().filter(|_| method == "GET") {
            body.truncate(if *left > 0 { usize::MAX } else { 0 });
            *left = left.saturating_sub(1);
        }
        self.requests.push(lines.join("|"));
        let _ = stream.write_all(
            &[
                format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(),
                &body,
            ]
            .concat(),
        );
    }
}

fn one_model() -> State {
    State {
        files: [("q/a b.gguf".into(), Tiny::default().gguf().bytes())].into(),
        ..State::default()
    }
}

fn lock_model(desk: &Desk, revision: &str) -> Command {
    desk.lock(&format!(
        "repo = 'o/Mini'\nrevision = '{revision}'\npath = 'q/a b.gguf'"
    ))
}

#[test]
fn a_file_lands_in_the_standard_cache_and_is_then_found_without_the_network() {
    let (desk, hub) = (Desk::new(), Hub::start(one_model()));
    assert_has(
        &exits(2, &mut lock_model(&desk, "main")).err,
        &["HF_HUB_OFFLINE"],
    );
    let locked = desk.locked(hub.serve(&mut lock_model(&desk, "main")));
    let hash = sha256(Tiny::default().gguf().bytes());
    assert_eq!(locked[0]["sha256"], hash);
    assert_eq!(locked[0]["origin"]["revision"], COMMIT);
    let link = desk.path(&format!(
        "hf/hub/models--o--Mini/snapshots/{COMMIT}/q/a b.gguf"
    ));
    assert!(
        fs::canonicalize(link)
            .unwrap()
            .ends_with(format!("models--o--Mini/blobs/{hash}"))
    );

    hub.take_requests();
    assert_eq!(
        desk.locked(hub.serve(&mut lock_model(&desk, COMMIT))),
        locked
    );
    assert_eq!(hub.take_requests(), "");
    assert_eq!(desk.locked(&mut lock_model(&desk, "main")), locked);
    let mut moved = lock_model(&desk, COMMIT);
    assert_eq!(
        desk.locked(moved.env("HF_HOME", "none").env("HF_HUB_CACHE", "hf/hub")),
        locked
    );
}

#[test]
fn naming_one_part_downloads_all() {
    let desk = Desk::new();
    let parts = Tiny::default().gguf().write_split(&desk.path(""), "m", 2);
    let files = parts.iter().map(|part| {
        (
            part.file_name().unwrap().display().to_string(),
            fs::read(part).unwrap(),
        )
    });
    let hub = Hub::start(State {
        files: files.collect(),
        ..State::default()
    });
    let locked =
        desk.locked(hub.serve(&mut desk.lock("repo = 'o/Mini'\npath = 'm-00002-of-00002.gguf'")));
    assert_eq!(locked[0]["sha256"], inspect(&parts[0])["sha256"]);
}

#[test]
fn a_gated_repository_says_how_to_get_in_and_the_token_goes_to_the_hub_alone() {
    let storage = Hub::start(one_model());
    let elsewhere = storage.url.replace("127.0.0.1", "localhost");
    let hub = Hub::start(State {
        token: Some("hf_ours"),
        storage: Some(elsewhere),
        ..one_model()
    });
    let desk = Desk::new();
    assert_has(
        &exits(2, hub.serve(&mut lock_model(&desk, "main"))).err,
        &["gated", "HF_TOKEN"],
    );
    fs::write(desk.path("hf/token"), "hf_ours\n").unwrap();
    let err = exits(
        2,
        hub.serve(&mut lock_model(&desk, "main"))
            .env("HF_TOKEN", "hf_other"),
    )
    .err;
    assert!(
        err.contains("your token") && !err.contains("hf_other"),
        "{err}"
    );
    exits(0, hub.serve(&mut lock_model(&desk, "main")));
    let seen = storage.take_requests();
    assert!(
        seen.starts_with("GET") && !seen.contains("hf_ours"),
        "{seen}"
    );
}

#[test]
fn a_missing_file_or_revision_is_named_and_no_path_leaves_the_cache() {
    let (desk, hub) = (Desk::new(), Hub::start(one_model()));
    assert_has(
        &exits(2, hub.serve(&mut lock_model(&desk, "v9"))).err,
        &["a b.gguf", "o/Mini", "v9", "404"],
    );
    let keys = format!("repo = 'o/Mini'\nrevision = '{COMMIT}'\npath = '../../x.gguf'");
    assert_has(
        &exits(2, hub.serve(&mut desk.lock(&keys))).err,
        &["not a path inside"],
    );
}

#[test]
fn a_download_that_breaks_off_goes_on_where_it_stopped() {
    let (desk, hub) = (
        Desk::new(),
        Hub::start(State {
            cut: Some(100_000),
            downloads_left: Some(3),
            ..one_model()
        }),
    );
    assert_has(
        &exits(2, hub.serve(&mut lock_model(&desk, COMMIT))).err,
        &["download stopped"],
    );
    hub.take_requests();
    hub.state.lock().unwrap().downloads_left = None;
    let locked = desk.locked(hub.serve(&mut lock_model(&desk, COMMIT)));
    assert_eq!(locked[0]["sha256"], sha256(Tiny::default().gguf().bytes()));
    assert_has(&hub.take_requests(), &[": bytes=300000-"]);
}

#[test]
fn a_download_waits_for_a_busy_server_and_goes_on_while_bytes_arrive() {
    for busy in [(1, 429), (3, 503)] {
        let (desk, hub) = (
            Desk::new(),
            Hub::start(State {
                busy,
                cut: Some(20_000),
                ..one_model()
            }),
        );
        let locked = desk.locked(hub.serve(&mut lock_model(&desk, COMMIT)));
        assert_eq!(locked[0]["sha256"], sha256(Tiny::default().gguf().bytes()));
        assert!(hub.take_requests().matches("GET").count() > 10);
    }
}

#[test]
fn a_download_that_arrives_damaged_is_not_kept() {
    let (desk, hub) = (
        Desk::new(),
        Hub::start(State {
            damages: true,
            ..one_model()
        }),
    );
    assert_has(
        &exits(2, hub.serve(&mut lock_model(&desk, COMMIT))).err,
        &["damaged"],
    );
    hub.state.lock().unwrap().damages = false;
    exits(0, hub.serve(&mut lock_model(&desk, COMMIT)));
}

#[test]
fn a_repository_converts_like_its_folder_and_the_cached_conversion_needs_no_download() {
    let checkpoint = Checkpoint {
        shards: 2,
        ..Checkpoint::default()
    };
    let (desk, hub) = (
        Desk::new(),
        Hub::start(State {
            files: checkpoint.files(),
            ..State::default()
        }),
    );
    checkpoint.write(&desk.path("Mini"));
    let convert =
        |what: &str| exits(0, desk.burette().args(["convert", what, "--out", "a.gguf"])).out;
    let keys = format!("convert = 'o/Mini'\nrevision = '{COMMIT}'");
    let locked = desk.locked(hub.serve(&mut desk.lock(&keys)));
    assert_has(&convert("Mini"), &[locked[0]["sha256"].as_str().unwrap()]);
    assert_eq!(locked[0]["name"], "Mini-F16.gguf");

    let offline = ["convert", "o/Mini", "--revision", COMMIT, "--out", "a.gguf"];
    assert_eq!(exits(0, desk.burette().args(offline)).out, convert("Mini"));
    fs::remove_dir_all(desk.path("hf")).unwrap();
    assert_eq!(desk.locked(&mut desk.lock(&keys)), locked);
}
