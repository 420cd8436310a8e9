use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use serde_json::Value;

use super::tiny::{Tiny, TinyFile};
use super::{Desk, sha256_of};
use crate::support::{self, assert_has, exits};

fn names(artifacts: &[Value]) -> Vec<&str> {
    artifacts
        .iter()
        .map(|artifact| artifact["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_folder_gives_its_models_once_each_and_says_what_it_skips() {
    let desk = Desk::new();
    Tiny::seeded(1).write(desk.path("m [1]/b.GGUF"));
    Tiny::seeded(2)
        .gguf()
        .write_split(&desk.path("m [1]"), "a", 2);
    Tiny::seeded(3).write(desk.path("m [1]/old/c.gguf"));
    Tiny::seeded(4)
        .gguf()
        .set("general.type", "mmproj")
        .write(desk.path("m [1]/mmproj.gguf"));
    fs::write(desk.path("m [1]/._b.gguf"), "resource fork").unwrap();
    fs::write(desk.path("m [1]/README.md"), "").unwrap();

    let found = |pattern: &str| desk.locked(&mut desk.lock(&format!("path = '{pattern}'")));
    assert_eq!(names(&found("m [1]")), ["a-00001-of-00002.gguf", "b.GGUF"]);
    assert_eq!(names(&found("m [1]/a*2-of*")), ["a-00001-of-00002.gguf"]);
    assert_eq!(names(&found("m [1]/**/c.gguf")), ["c.gguf"]);
    assert_has(
        &exits(0, &mut desk.lock("path = 'm [1]'")).err,
        &["skipped", "mmproj.gguf"],
    );
    assert_has(
        &exits(2, &mut desk.lock("path = 'm [1]/z*'")).err,
        &["names no GGUF"],
    );

    fs::write(
        desk.path("m [1]/half.gguf"),
        &Tiny::seeded(5).gguf().bytes()[..9000],
    )
    .unwrap();
    assert_has(
        &exits(2, &mut desk.lock("path = 'm [1]'")).err,
        &["half.gguf", "truncated"],
    );
}

#[test]
fn an_untouched_file_is_not_hashed_again_but_inspect_trusts_no_cache() {
    let desk = Desk::new();
    let hash = sha256_of(&Tiny::seeded(1).write(desk.path("a.gguf")));
    assert_eq!(
        desk.locked(&mut desk.lock("path = 'a.gguf'"))[0]["sha256"],
        hash
    );

    let planted = "ab".repeat(32);
    let entries = Vec::from_iter(
        support::files_in(&desk.path("cache/known"))
            .into_iter()
            .map(|path| {
                let json = fs::read(&path).unwrap().split_off(32);
                (
                    path,
                    String::from_utf8(json).unwrap().replace(&hash, &planted),
                )
            }),
    );
    // An entry begins with its own checksum, and counts only if that is right.
    for (is_checksum_right, expected) in [(false, &hash), (true, &planted)] {
        for (path, json) in &entries {
            let checksum = super::sha256(if is_checksum_right { json } else { "" });
            fs::write(
                path,
                [hex::decode(checksum).unwrap(), json.clone().into()].concat(),
            )
            .unwrap();
        }
        assert_eq!(
            &desk.locked(&mut desk.lock("path = 'a.gguf'"))[0]["sha256"],
            expected
        );
    }
    assert_has(
        &exits(0, desk.burette().args(["inspect", "a.gguf"])).out,
        &[&hash],
    );
}

#[test]
fn an_edit_that_keeps_size_and_modification_time_is_noticed() {
    let desk = Desk::new();
    let parts = Tiny::seeded(1).gguf().write_split(&desk.path(""), "a", 2);
    let mut file = File::options().write(true).open(&parts[1]).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    for byte in 0..3 {
        file.seek(SeekFrom::End(-4)).unwrap();
        file.write_all(&[byte]).unwrap();
        file.set_modified(modified).unwrap();
        let locked = desk.locked(&mut desk.lock("path = 'a-00001-of-00002.gguf'"));
        assert_eq!(locked[0]["parts"][1], sha256_of(&parts[1]));
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let desk = Desk::new();
    let path = Tiny::seeded(1).write(desk.path("a.gguf"));
    let locked = desk.locked(desk.lock("path = 'a.gguf'").env("BURETTE_CACHE", &path));
    assert_eq!(locked[0]["sha256"], sha256_of(&path));
}
