//! Directives that name files.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, process};

use crate::host::load_in;

/// A host's directory, which is removed when it is dropped.
struct Directory(PathBuf);

impl Directory {
    fn new(name: &str) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", process::id()));
        for inner in ["conf", "data"] {
            fs::create_dir_all(path.join(inner)).unwrap();
        }
        Self(path.canonicalize().unwrap())
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn two_zones_cannot_share_a_state_file_under_any_name() {
    let directory = Directory::new("state");
    let data = directory.0.join("data");
    fs::write(data.join("old"), "").unwrap();
    fs::hard_link(data.join("old"), data.join("hard")).unwrap();
    symlink("old", data.join("soft")).unwrap();
    symlink(".", data.join("here")).unwrap();
    let load = |a: &str, b: &str| {
        let zone = "limit_traffic_req_zone $uri rate=1r/s";
        load_in(&directory.0, &format!("{zone} zone=a:1m state_file={a};\n{zone} zone=b:1m state_file={b};"))
    };

    for (a, b) in [("new", "new"), ("new", "here/new"), ("old", "soft"), ("old", "hard")] {
        assert_eq!(load(a, b).err().unwrap(), format!(r#""{b}" is already the state file of zone "a" in test.conf:2"#));
    }
    let zones = load("soft", "here/new").unwrap().config.zones;
    assert_eq!((&zones[0].state_file, &zones[1].state_file), (&Some(data.join("old")), &Some(data.join("new"))));
}

#[test]
fn a_password_is_the_first_line_of_its_file() {
    let directory = Directory::new("password");
    let load = |url: &str, contents: &str| {
        fs::write(directory.0.join("conf/p"), contents).unwrap();
        load_in(&directory.0, &format!("limit_traffic_store s {url} password_file=p;")).err()
    };
    assert_eq!(load("redis://127.0.0.1:1", "secret\n"), None);
    assert_eq!(
        load("redis://127.0.0.1:1", "\u{feff}\nsecret\n").unwrap(),
        r#"invalid file "password_file=p", it must be one with a password on its first line in test.conf:1"#
    );
    assert_eq!(
        load("redis://:other@127.0.0.1:1", "secret").unwrap(),
        r#"store "s" has a password both in a URL and in "password_file=" in test.conf:1"#
    );
}
