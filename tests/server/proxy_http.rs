//! `--upstream-url`, against a Streamable HTTP server on loopback.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use crate::support::*;

type Seen = Arc<Mutex<Vec<(HeaderMap, Value)>>>;

fn answer(message: &Value) -> Response {
    let reply = |result: Value| json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    let params = &message["params"];
    match (message["method"].as_str().unwrap(), params["name"].as_str()) {
        ("initialize", _) => {
            let greeting = reply(json!({"protocolVersion": params["protocolVersion"], "capabilities": {}}));
            ([("mcp-session-id", "S1")], axum::Json(greeting)).into_response()
        }
        ("server/discover", _) => {
            axum::Json(reply(json!({"supportedVersions": ["2026-07-28"]}))).into_response()
        }
        ("tools/list", _) => {
            let schema =
                json!({"properties": {"owner": {"x-mcp-header": "Owner"}, "repo": {"x-mcp-header": "Repo"}}});
            axum::Json(reply(json!({"tools": [{"name": "create_pull_request", "inputSchema": schema}]})))
                .into_response()
        }
        (_, Some("create_pull_request")) => {
            let progress =
                json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": 1}});
            let done = reply(
                json!({"content": [{"type": "text", "text": r#"{"url":"https://github.com/a/b/pull/5"}"#}]}),
            );
            (
                [("content-type", "text/event-stream")],
                format!(": hi\n\ndata: {progress}\n\nevent: message\ndata: {done}\n\n"),
            )
                .into_response()
        }
        (_, Some(status)) => StatusCode::from_bytes(status.as_bytes()).unwrap().into_response(),
        _ => StatusCode::ACCEPTED.into_response(),
    }
}

fn remote() -> (String, Seen) {
    let (listener, seen) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Seen::default());
    listener.set_nonblocking(true).unwrap();
    let (url, log) = (format!("http://{}/mcp", listener.local_addr().unwrap()), seen.clone());
    let handle = move |uri: Uri, headers: HeaderMap, axum::Json(message): axum::Json<Value>| async move {
        let is_down = log.lock().unwrap().is_empty() && uri.query() == Some("down-at-first");
        log.lock().unwrap().push((headers, message.clone()));
        let sessions =
            || log.lock().unwrap().iter().filter(|(_, seen)| seen["method"] == "initialize").count();
        while message["params"]["arguments"]["until"] == "reopened" && sessions() < 2 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        if is_down { StatusCode::BAD_GATEWAY.into_response() } else { answer(&message) }
    };
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let routes = axum::Router::new().route("/mcp", axum::routing::post(handle));
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
        })
    });
    (url, seen)
}

#[test]
fn a_session_is_kept_and_its_calls_are_observed() {
    let (sandbox, (url, seen)) = (Sandbox::new(), remote());
    sandbox.set("WORKTALLY_UPSTREAM_TOKEN", "for-the-upstream");
    let mut server = sandbox.repo("r").serve_with(&["--upstream-url", &url]);
    assert_contains(server.result("create_pull_request", json!({})).to_string(), "/pull/5");
    server.notification("notifications/progress");
    let (headers, _) = seen.lock().unwrap().pop().unwrap();
    assert_eq!(headers["authorization"], "Bearer for-the-upstream");
    assert_eq!(headers["mcp-session-id"], "S1");
    assert_eq!(headers["mcp-protocol-version"], "2025-11-25");
    assert_eq!(server.call("git_ledger", json!({}))["prs"][0]["origin"], "created");
}

#[test]
fn stateless_calls_are_mirrored_in_headers_and_carry_no_github_token() {
    let (sandbox, (url, seen)) = (Sandbox::new(), remote());
    sandbox.set("GH_TOKEN", "for-github-only");
    let mut server = sandbox.serve_as(Client::stateless("c"), sandbox.root(), &["--upstream-url", &url]);
    server.tools();
    server.result("create_pull_request", json!({"owner": "acme", "repo": "a\r\nb"}));
    let (headers, _) = seen.lock().unwrap().pop().unwrap();
    assert_eq!(headers.get("authorization"), None);
    assert_eq!(headers["mcp-method"], "tools/call");
    assert_eq!(headers["mcp-name"], "create_pull_request");
    assert_eq!(headers["mcp-param-owner"], "acme");
    assert_eq!(headers["mcp-param-repo"], "=?base64?YQ0KYg==?=");
}

#[test]
fn a_refused_call_is_not_repeated_and_an_expired_session_is_opened_again() {
    let (sandbox, (url, seen)) = (Sandbox::new(), remote());
    let mut server = sandbox.repo("r").serve_with(&["--upstream-url", &url]);
    for (status, code) in [("401", "not_authenticated"), ("502", "upstream_failed")] {
        assert_contains(
            server.request("tools/call", json!({"name": status})).to_string(),
            format!("error[{code}]"),
        );
    }
    let count = |text: &str| {
        seen.lock().unwrap().iter().filter(|(_, message)| message.to_string().contains(text)).count()
    };
    for (status, sessions) in [("404", 2), ("400", 3)] {
        assert_contains(server.request("tools/call", json!({"name": status})).to_string(), "upstream_failed");
        eventually("a new session", || !server.tools().is_empty() && count("\"initialize\"") == sessions);
    }
    assert_eq!(count("\"502\""), 1);
}

#[test]
fn an_upstream_that_was_down_at_the_start_is_greeted_by_the_next_call() {
    let (sandbox, (url, seen)) = (Sandbox::new(), remote());
    let mut server = sandbox.repo("r").serve_with(&["--upstream-url", &format!("{url}?down-at-first")]);
    server.result("create_pull_request", json!({}));
    assert_eq!(seen.lock().unwrap().pop().unwrap().0["mcp-session-id"], "S1");
}

#[test]
fn a_call_under_way_outlasts_its_session() {
    let (sandbox, (url, seen)) = (Sandbox::new(), remote());
    let mut server = sandbox.repo("r").serve_with(&["--upstream-url", &url]);
    let slow = json!({"name": "create_pull_request", "arguments": {"until": "reopened"}});
    let id = server.send("tools/call", slow);
    eventually("its arrival", || seen.lock().unwrap().iter().any(|(_, message)| message["id"] == id));
    server.request("tools/call", json!({"name": "400"}));
    server.tools();
    assert_contains(server.response(id).to_string(), "/pull/5");
}

#[test]
fn plain_http_is_for_loopback_only() {
    let refusal = Sandbox::new()
        .folder("f")
        .cli(&["serve", "--upstream-url", "http://mcp.invalid/"])
        .refused("invalid_argument");
    assert_contains(refusal, "loopback");
}
