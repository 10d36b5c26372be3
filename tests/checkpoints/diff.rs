use super::{Project, commit};
use crate::support::{Value, each, json};

/// Every page of a result, each within the size that clients pass on whole.
fn pages(project: &mut Project, tool: &str, mut arguments: Value) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let result = project.server.result(&format!("git_checkpoint_{tool}"), arguments.clone());
        let (page, text) =
            (result["structuredContent"].clone(), result["content"][0]["text"].as_str().unwrap());
        assert!(
            page.is_object() && page.get("truncated").is_none() && !text.contains("truncated: "),
            "{text}"
        );
        arguments["offset"] = page["next_offset"].clone();
        pages.push(page);
        if arguments["offset"].is_null() {
            return pages;
        }
    }
}

fn joined(pages: &[Value], field: &str) -> String {
    pages.iter().map(|page| page[field].as_str().unwrap()).collect()
}

#[test]
fn every_kind_of_change_is_named() {
    let mut project = Project::new("seq 50 > moved; seq 100 150 > source; echo d > deleted; echo m > mode");
    project.turn("");
    project
        .sh("mv moved there; echo 51 >> there; cp source copy; echo 151 >> copy; rm deleted; chmod +x mode");
    project.sh("printf '\\0x' > bin; echo 2 > a");
    let diff = project.call("diff", json!({"from": 0, "format": "stat"}));
    let row = |file: &Value| {
        format!("{} {} {} {}", file["status"], file["old"], file["new"], file["binary"]).replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(diff["files"].as_array().unwrap().iter().map(row)),
        [
            "modified a a false",
            "added bin bin true",
            "copied source copy false",
            "deleted deleted deleted false",
            "modified mode mode false",
            "renamed moved there false"
        ]
    );
    assert_eq!((&diff["summary"], diff.get("patch")), (&json!("6 files, +3 −2"), None));
    assert_eq!(each(&project.call("diff", json!({"from": 0, "paths": ["a"]}))["files"], "new"), ["a"]);
}

#[test]
fn hunks_number_their_lines() {
    let mut project = Project::new("printf 'keep\\n-- comment\\nend\\n' > a");
    project.turn("");
    project.sh("printf 'keep\\n++ b\\nend' > a");
    let line =
        |kind, text, old_no, new_no| json!({"kind": kind, "text": text, "old_no": old_no, "new_no": new_no});
    let lines = [
        line("context", "keep", 1, 1),
        line("del", "-- comment", 2, 0),
        line("del", "end", 3, 0),
        line("add", "++ b", 0, 2),
        line("add", "end", 0, 3),
        line("meta", "\\ No newline at end of file", 0, 0),
    ];
    let diff = project.call("diff", json!({"from": 0, "format": "hunks"}));
    assert_eq!(diff["files"][0]["hunks"], json!([{"header": "@@ -1,3 +1,3 @@", "lines": lines}]));
}

#[test]
fn the_patch_applies_whatever_the_names_bytes_and_settings() {
    let mut project =
        Project::new("printf 'a\\n\\nb\\n' > blank; printf 'caf\\351\\n' | tee latin retyped; seq 30 > old");
    project.sh("git config diff.noprefix true; git config color.ui always; git config diff.external false");
    project.sh(
        "git config diff.suppressBlankEmpty true; git config diff.context 0; git config core.quotePath false",
    );
    project.turn("echo 'latin diff=cpp' > .gitattributes; git add .gitattributes");
    for name in ["sp ace", "new\nline", "ta\tb", "q\"uote", "-dash", "ünï", "diff --git a"] {
        project.write(name, name);
    }
    if cfg!(target_os = "linux") {
        project.sh("echo x > \"$(printf 'n\\377')\"");
    }
    project.sh(
        "echo c >> blank; printf '\\351t\\351\\r\\n' >> latin; rm retyped; ln -s a retyped; mv old 'n ew'",
    );
    let after = project
        .turn("printf '\\0\\1' > bin; chmod +x a; : > empty; printf 'x\\r\\n' > crlf; seq 4000 > long");
    let patch = joined(&pages(&mut project, "diff", json!({"from": 0, "to": 1})), "patch");
    project.write("../patch", patch);
    let again = project.revert_after("");
    assert_eq!(again["skipped"], json!([]));
    let applied = project.turn("git apply ../patch");
    assert_eq!(project.sh(&format!("git diff-tree -r {} {}", commit(&after), commit(&applied))), "");
}

#[test]
fn large_results_come_in_pages_that_add_up() {
    let mut project = Project::new("");
    project.turn("");
    let long = format!("{}\n{}", "é\"".repeat(9000), "line\n".repeat(600));
    project.write("long", &long);
    project.turn("for n in $(seq 200); do echo file $n > file-$n; done");
    let whole = project.repo.call("s1", "git_checkpoint_diff", json!({"from": 0, "to": 1})).json();
    assert_eq!(joined(&pages(&mut project, "diff", json!({"from": 0, "to": 1})), "patch"), whole["patch"]);

    let files = |pages: Vec<Value>| {
        Vec::from_iter(pages.iter().flat_map(|page| page["files"].as_array().unwrap().clone()))
    };
    assert_eq!(
        json!(files(pages(&mut project, "diff", json!({"from": 0, "to": 1, "format": "stat"})))),
        whole["files"]
    );
    let hunks = files(pages(&mut project, "diff", json!({"from": 0, "to": 1, "format": "hunks"})));
    let numbers = hunks.iter().flat_map(|file| each(&file["hunks"][0]["lines"], "new_no"));
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter([1; 200].into_iter().chain(1..=601)));

    assert_eq!(joined(&pages(&mut project, "show", json!({"at": 1, "path": "long"})), "content"), long);
    project.refused("diff", json!({"from": 0, "to": 1, "offset": 1 << 30}), "invalid_argument");
}

#[test]
fn either_side_can_be_a_git_revision() {
    let mut project = Project::new("git tag v1; echo 2 > a; git commit -qam two; echo 3 >> a");
    project.turn("");
    assert_eq!(project.call("diff", json!({"from": "v1", "to": "HEAD"}))["summary"], "1 file, +1 −1");
    assert_eq!(project.call("diff", json!({"from": "latest", "to": "main~1"}))["summary"], "1 file, +1 −2");
    assert_eq!(project.call("diff", json!({"from": "HEAD"}))["summary"], "1 file, +1 −0");
    assert_eq!(project.call("diff", json!({"from": 0}))["patch"], "");
    project.refused("diff", json!({"from": "nope"}), "not_found");
    for arguments in [json!({"from": "--output=../out"}), json!({"from": 0, "to": "--output=../out"})] {
        project.refused("diff", arguments, "invalid_argument");
    }
    project.refused("diff", json!({"from": 0, "paths": ["--output=../out"]}), "not_found");
    assert!(!project.has("../out"));
}
