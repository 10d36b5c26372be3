//! An upstream MCP server that the test itself plays, message by message.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use super::{Client, Repo, Sandbox, Server};

/// The program that worktally starts only joins its stdin and stdout to two named pipes.
pub struct Upstream {
    sandbox: Sandbox,
    pipes: Option<(BufReader<File>, File)>,
}

impl Upstream {
    pub fn new(sandbox: &Sandbox) -> Self {
        let (to, from, pids) =
            (sandbox.path("to-upstream"), sandbox.path("from-upstream"), sandbox.path("upstream-pids"));
        sandbox.folder("").sh("mkfifo to-upstream from-upstream");
        sandbox.program("upstream", &format!("echo $$ >> {pids:?}; cat {from:?} & exec cat > {to:?}"));
        Self { sandbox: sandbox.clone(), pipes: None }
    }

    /// Starts `worktally serve ARGS -- upstream` and plays the opening for it.
    pub fn serve(&mut self, repo: &Repo, client: Client, args: &[&str]) -> Server {
        self.serve_with_greeting(repo, client, args, json!({"capabilities": {"tools": {}}}))
    }

    pub fn serve_with_greeting(
        &mut self,
        repo: &Repo,
        client: Client,
        args: &[&str],
        greeting: Value,
    ) -> Server {
        let args = [args, &["--", "upstream"]].concat();
        std::thread::scope(|scope| {
            scope.spawn(|| self.greet(greeting));
            repo.sandbox.serve_as(client, &repo.path, &args)
        })
    }

    /// Waits for a newly started upstream, and answers its opening.
    pub fn greet(&mut self, mut greeting: Value) {
        self.attach();
        let opening = self.receive();
        greeting["serverInfo"] = json!({"name": "upstream", "version": "1"});
        let (field, version) = match opening["params"].get("protocolVersion") {
            Some(version) => ("protocolVersion", version.clone()),
            None => ("supportedVersions", json!(["2026-07-28"])),
        };
        greeting.as_object_mut().unwrap().entry(field).or_insert(version);
        self.answer(&opening, greeting);
    }

    /// Waits for a newly started upstream.
    pub fn attach(&mut self) {
        self.pipes = None;
        let reader = BufReader::new(File::open(self.sandbox.path("to-upstream")).unwrap());
        self.pipes =
            Some((reader, File::options().write(true).open(self.sandbox.path("from-upstream")).unwrap()));
    }

    /// The next message, other than the end of the opening.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.pipes.as_mut().unwrap().0.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).expect("the upstream's stdin was closed");
        if message["method"] == "notifications/initialized" { self.receive() } else { message }
    }

    pub fn send_line(&mut self, line: impl ToString) {
        writeln!(self.pipes.as_mut().unwrap().1, "{}", line.to_string()).unwrap();
    }

    pub fn answer(&mut self, request: &Value, result: Value) {
        self.send_line(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    /// One request from the client, answered with `result`. Returns what each side received.
    #[track_caller]
    pub fn exchange(
        &mut self,
        server: &mut Server,
        method: &str,
        params: Value,
        result: Value,
    ) -> (Value, Value) {
        let id = server.send(method, params);
        let request = self.receive();
        self.answer(&request, result);
        (request, server.response(id)["result"].clone())
    }

    /// One tool call, answered with `text`.
    #[track_caller]
    pub fn call(&mut self, server: &mut Server, tool: &str, arguments: Value, text: &str) -> Value {
        let result = json!({"content": [{"type": "text", "text": text}]});
        self.exchange(server, "tools/call", json!({"name": tool, "arguments": arguments}), result).1
    }

    /// The process id of each start so far.
    pub fn pids(&self) -> Vec<String> {
        self.sandbox.folder("").read("upstream-pids").lines().map(str::to_owned).collect()
    }
}

impl Repo {
    /// A server whose upstream answers everything with an empty result. With [`mention`], that is
    /// the quickest way to write a record.
    pub fn serve_with_silent_upstream(&self, session: &str) -> Server {
        let script = r#"while read -r line; do case $line in *'"id":'*)
            id=${line#*'"id":'}; printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[]}}\n' "${id%%,*}";;
        esac; done"#;
        self.serve_with(&["--session", session, "--", "sh", "-c", script])
    }
}

/// Arguments that name the pull request `github.com/a/b#number`.
pub fn mention(number: usize) -> Value {
    json!({"url": format!("https://github.com/a/b/pull/{number}")})
}
