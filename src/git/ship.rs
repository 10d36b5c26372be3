//! Commit, push and pull, with the user's hooks and signing. Nothing here forces.

use bstr::ByteSlice;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::Repository;
use super::remote::Remote;
use crate::error::{Code, Error, Result};
use crate::system::Cancel;

/// Hands git a token from the environment, so that it is in no argv and no file.
const HELPER: &str = r#"!f() { test "$1" = get && printf 'username=x-access-token\npassword=%s\n' "$WORKTALLY_PUSH_TOKEN"; }; f"#;

/// What git says when credentials are missing, wrong or not enough.
const REFUSALS: &[&str] = &[
    "could not read Username",
    "could not read Password",
    "Authentication failed",
    "returned error: 401",
    "returned error: 403",
    "' not found",
];

pub enum Pushed {
    Updated,
    UpToDate,
    /// The server did not let these credentials in.
    Refused(Error),
}

pub struct Message {
    pub subject: String,
    pub body: String,
}

/// Whether staging everything would give something to commit. Unresolved conflicts are refused.
pub fn has_changes(repository: &Repository) -> Result<bool> {
    // Staging would mark them resolved, conflict markers and all.
    if !repository.git().args(["ls-files", "--unmerged"]).run()?.is_empty() {
        let hint = "resolve them and `git add` each file; `git status` lists them";
        return Err(Error::new(Code::Conflict, "there are unresolved merge conflicts", hint));
    }
    let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"];
    Ok(!repository.git().args(status).run()?.is_empty() || is_merging(repository))
}

/// Stages everything and commits it. False if that came to nothing.
pub fn commit_all(repository: &Repository, message: &str) -> Result<bool> {
    repository.git().args(["add", "--all"]).run()?;
    let same =
        repository.git().args(["diff", "--cached", "--quiet", "--no-ext-diff", "--ignore-submodules=none"]);
    if same.answer()?.is_some() && !is_merging(repository) {
        return Ok(false);
    }
    // `commit.cleanup = strip` would drop a line such as "#12 is fixed".
    repository.git().args(["commit", "--quiet", "--cleanup=whitespace", "--file=-"]).input(message).run()?;
    Ok(true)
}

fn is_merging(repository: &Repository) -> bool {
    repository.git_dir.join("MERGE_HEAD").exists()
}

/// Pushes `branch` to its own name: with git's usual credentials, or a token for one server.
pub fn push(
    repository: &Repository,
    (remote, branch): (&Remote, &str),
    set_upstream: bool,
    token: Option<(&Url, &SecretString)>,
    cancel: &Cancel,
) -> Result<Pushed> {
    let mut git = repository.git().until(cancel);
    if let Some((server, token)) = token {
        // The empty entry turns the user's helpers off: they would answer first, or store the token.
        let helper = format!("credential.{}.helper={HELPER}", server.origin().ascii_serialization());
        git = git
            .args(["-c", "credential.helper=", "-c", &helper])
            .env("WORKTALLY_PUSH_TOKEN", token.expose_secret());
    }
    let full = format!("refs/heads/{branch}");
    let mut git = git.args(["push", "--porcelain"]).args(set_upstream.then_some("--set-upstream")).args([
        "--end-of-options",
        &remote.name,
        &format!("{full}:{full}"),
    ]);
    let output = git.output()?;
    let flagged =
        |flag: &str| output.stdout.lines().find(|line| line.starts_with_str(format!("{flag}\t{full}:")));
    if output.status.success() {
        return Ok(if flagged("=").is_some() { Pushed::UpToDate } else { Pushed::Updated });
    }
    let mut error = git.failure(&output);
    if let Some((_, token)) = token {
        error.message = error.message.replace(token.expose_secret(), "[token]");
    }
    if let Some(verdict) = flagged("!").and_then(|line| line.rsplit_str("\t").next()) {
        error.message = format!("{}: {}", verdict.as_bstr(), error.message);
        let behind = verdict.starts_with(b"[rejected]");
        let hint = "the remote branch has other commits: pull or rebase first; git_ship never forces";
        return Err(if behind { error.with_hint(hint) } else { error });
    }
    // Only git's own last word counts, not what a hook printed.
    let last = output.stderr.lines().rfind(|line| line.starts_with(b"fatal: ")).unwrap_or_default();
    if REFUSALS.iter().any(|refusal| last.contains_str(refusal)) {
        Ok(Pushed::Refused(error))
    } else {
        Err(error)
    }
}

/// The messages of the commits on `tip` that are not on `base`, oldest first.
pub fn messages(repository: &Repository, tip: &str, base: Option<&str>) -> Result<Vec<Message>> {
    let most = if base.is_some() { "--max-count=100" } else { "--max-count=1" };
    let log = ["log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%s%n%b", most];
    let range = [tip.to_owned()].into_iter().chain(base.map(|base| format!("^{base}")));
    let listing = repository.git().args(log).arg("--end-of-options").args(range).arg("--").text()?;
    let parts = listing.split('\0').filter_map(|message| message.split_once('\n'));
    Ok(parts
        .map(|(subject, body)| Message { subject: subject.to_owned(), body: body.trim().to_owned() })
        .collect())
}

/// Brings the checked-out `branch` up to the remote's, if that is only a step forward.
pub fn fast_forward(repository: &Repository, remote: &Remote, branch: &str, cancel: &Cancel) -> Result<()> {
    let tracking = format!("refs/remotes/{}/{branch}", remote.name);
    let fetch =
        ["fetch", "--quiet", "--end-of-options", &remote.name, &format!("+refs/heads/{branch}:{tracking}")];
    repository.git().args(fetch).until(cancel).run()?;
    // `git pull` would overwrite an ignored file that the new commits track, and may stash.
    let merge =
        ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--end-of-options"];
    repository.git().args(merge).arg(tracking).run().map(drop)
}
