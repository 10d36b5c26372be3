//! The ledger as a resource, and the prompts.

use crate::support::*;

const URI: &str = "worktally://ledger";

#[test]
fn the_resource_is_the_snapshot_and_its_changes_are_announced() {
    for client in [Client::default(), Client::stateless("c")] {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo("r");
        let mut server = sandbox.serve_as(client.clone(), &repo.path, &["--session", "s"]);
        assert_eq!(each(&server.request("resources/list", json!({}))["result"]["resources"], "uri"), [URI]);
        if client.protocol < "2026-07-28" {
            server.request("resources/subscribe", json!({"uri": URI}));
        } else {
            server.send("subscriptions/listen", json!({"notifications": {"resourceSubscriptions": [URI]}}));
            server.notification("notifications/subscriptions/acknowledged");
        }
        repo.call("s", "git_worktree_create", json!({"branch": "f"})).ok();
        assert_eq!(server.notification("notifications/resources/updated")["params"]["uri"], URI);
        let read = server.request("resources/read", json!({"uri": URI}));
        let snapshot: Value =
            serde_json::from_str(read["result"]["contents"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(snapshot, server.call("git_ledger", json!({})));
        assert!(server.request("resources/read", json!({"uri": "worktally://nope"}))["error"].is_object());
    }
}

#[test]
fn prompts_take_their_argument() {
    let mut server = Sandbox::new().repo("r").serve();
    let listed = server.request("prompts/list", json!({}));
    assert_eq!(
        each(&listed["result"]["prompts"], "name"),
        ["worktrees", "prs", "refresh", "orchestrate", "babysit_pr"]
    );
    let prompt = server.request("prompts/get", json!({"name": "babysit_pr", "arguments": {"pr": "#12"}}));
    assert!(prompt["result"]["messages"][0]["content"]["text"].as_str().unwrap().ends_with("The pr: #12\n"));
}

#[test]
fn the_plugins_skills_are_the_prompts() {
    let mut server = Sandbox::new().repo("r").serve();
    for name in ["orchestrate", "babysit_pr"] {
        let prompt = server.request("prompts/get", json!({"name": name}))["result"].clone();
        let (about, text) = (
            prompt["description"].as_str().unwrap(),
            prompt["messages"][0]["content"]["text"].as_str().unwrap(),
        );
        assert_generated(
            &format!("plugin/skills/{name}/SKILL.md"),
            &format!("---\nname: {name}\ndescription: {about}\n---\n\n{text}"),
        );
    }
}
