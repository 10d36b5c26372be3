//! Which work trees a tool call touches through its folder, file paths or commands.
//!
//! They are found by their `.git` alone, because there is no time to ask git.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::tool_call::{ToolCall, ToolKind};
use crate::observer::shell::{Command, Script, Word};
use crate::system::files;

/// Each path costs system calls, and one script can name any number of them.
const MOST_PATHS: usize = 256;
const MOST_PATH_BYTES: usize = 1024;

/// Programs that write no file unless they are redirected.
const READERS: &[&str] = &[
    "[", "cat", "cd", "diff", "echo", "file", "grep", "head", "jq", "ls", "nl", "printf", "pwd", "rg",
    "sleep", "stat", "tail", "test", "true", "wc", "which",
];
const GIT_READERS: &[&str] = &["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"];
const PATCH_HEADERS: &[&str] = &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
/// Where clients keep the worktrees that they make by themselves.
const CLIENT_FOLDERS: &[&str] = &["/.claude/worktrees/", "/.codex/worktrees/", "/.gemini/worktrees/"];

#[derive(Clone)]
pub struct Touch {
    /// The top of a work tree, or the agent's own folder if that is outside git.
    pub root: PathBuf,
    pub writes: bool,
    /// The client or its agent made this worktree, so it belongs in the ledger.
    pub is_new: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Reads,
    Writes,
    Creates,
}

/// The paths that a call names, as it names them.
#[derive(Default)]
struct Paths(BTreeMap<PathBuf, Use>);

/// An agent's own folder.
pub fn folder(folder: &Path) -> Touch {
    Touch::new(top(folder).unwrap_or(folder), Use::Reads)
}

pub fn new_worktree(path: &Path) -> Touch {
    Touch::new(&files::resolve(Path::new("/"), path), Use::Creates)
}

/// Like [`all`] before the call has run, when a worktree that it means to add is someone else's.
pub fn before(tool: &ToolCall, agent_folder: &Path) -> Vec<Touch> {
    up_to(Use::Writes, tool, agent_folder)
}

/// Each work tree once, when the agent is in `agent_folder`.
pub fn all(tool: &ToolCall, agent_folder: &Path) -> Vec<Touch> {
    up_to(Use::Creates, tool, agent_folder)
}

fn up_to(most: Use, tool: &ToolCall, agent_folder: &Path) -> Vec<Touch> {
    let (start, user_home) = (tool.start(agent_folder), std::env::home_dir());
    let mut roots: BTreeMap<PathBuf, Use> = BTreeMap::new();
    for (path, how) in Paths::of(tool).0 {
        let path = files::resolve(&start, path);
        // A home folder under git holds every client's own notes and settings.
        let root = top(&path).filter(|&root| Some(root) != user_home.as_deref());
        let Some(root) = root.or(path.starts_with(agent_folder).then_some(agent_folder)) else { continue };
        let how = how.min(if root == path { most } else { Use::Writes });
        roots.entry(root.to_owned()).and_modify(|known| *known = how.max(*known)).or_insert(how);
    }
    roots.into_iter().map(|(root, how)| Touch::new(&root, how)).collect()
}

/// What a step is named after: the tool, with its file or its program, never its arguments.
pub fn label(tool: &ToolCall) -> String {
    let detail = match &tool.kind {
        ToolKind::Shell(script) => {
            let writer = script.commands.iter().find(|command| use_by(command) > Use::Reads);
            writer
                .filter(|command| command.words.iter().take(1).all(|word| !word.expands))
                .and_then(Command::program)
        }
        ToolKind::Editor => named_files(tool).next().and_then(|path| path.rsplit('/').next()),
        ToolKind::Mcp { .. } | ToolKind::Other => None,
    };
    crate::text::one_line(format!("{} {}", tool.name, detail.unwrap_or_default()).trim_end(), 120)
}

impl Touch {
    fn new(root: &Path, how: Use) -> Self {
        let is_clients = CLIENT_FOLDERS.iter().any(|folder| root.to_string_lossy().contains(folder));
        Self { root: root.to_owned(), writes: how > Use::Reads, is_new: how == Use::Creates || is_clients }
    }
}

impl Paths {
    fn of(tool: &ToolCall) -> Self {
        let mut paths = Self::default();
        let how = match &tool.kind {
            ToolKind::Mcp { name, .. } if tool.is_ours() => {
                let how = if name == "git_checkpoint_revert" { Use::Writes } else { Use::Reads };
                paths.add(tool.input["cwd"].as_str().unwrap_or_default(), how);
                return paths;
            }
            ToolKind::Shell(script) => {
                paths.add_script(script);
                Use::Writes
            }
            ToolKind::Mcp { server, .. } if !server.contains("github") => {
                paths.add("", Use::Writes);
                Use::Writes
            }
            ToolKind::Editor => Use::Writes,
            ToolKind::Mcp { .. } | ToolKind::Other => Use::Reads,
        };
        paths.add("", Use::Reads);
        named_files(tool).for_each(|path| paths.add(path, how));
        paths
    }

    fn add_script(&mut self, script: &Script) {
        if script.commands.is_empty() {
            self.add("", Use::Writes);
        }
        for command in &script.commands {
            let (folder, how) = (command.folder.as_deref().unwrap_or(Path::new("")), use_by(command));
            self.add(folder, how.min(Use::Writes));
            // Removing a worktree is not using it, and `source ~/.nvm/nvm.sh` changes nothing in that clone.
            let uses_arguments = !matches!(command.program(), Some("worktally" | "source" | "."));
            let arguments = command.words.iter().skip(1).filter(|_| uses_arguments);
            let previous = command.words.iter().map(|word| word.text.as_str());
            let arguments = previous.zip(arguments).map(|(previous, word)| (previous == "-C", word));
            let values = command.variables.iter().map(|(_, value)| value).chain(&command.redirects);
            for (is_folder, word) in arguments.chain(values.map(|word| (false, word))) {
                let path =
                    path_in(word).filter(|path| is_folder || how == Use::Creates || path.contains('/'));
                match path {
                    Some(path) if path.starts_with('~') => self.add(path, how),
                    Some(path) => {
                        self.add(folder.join(path), if is_folder { how.min(Use::Writes) } else { how })
                    }
                    None => {}
                }
            }
        }
    }

    fn add(&mut self, path: impl AsRef<Path>, how: Use) {
        let path = path.as_ref();
        if self.0.len() < MOST_PATHS && path.as_os_str().len() <= MOST_PATH_BYTES {
            self.0.entry(path.to_owned()).and_modify(|known| *known = how.max(*known)).or_insert(how);
        }
    }
}

fn use_by(command: &Command) -> Use {
    let words: Vec<&str> = command.words.iter().map(|word| word.text.as_str()).collect();
    let discards = |target: &Word| target.text == "/dev/null" || target.text.parse::<u8>().is_ok();
    let reads = match (command.program(), &words[..]) {
        (Some("git"), _) if words.windows(2).any(|pair| pair == ["worktree", "add"]) => return Use::Creates,
        (Some("git"), [_, "-C", _, verb, ..] | [_, verb, ..]) => GIT_READERS.contains(verb),
        (Some("sed"), [_, "-n", rest @ ..]) => !rest.iter().any(|word| word.starts_with('-')),
        (program, _) => program.is_some_and(|program| READERS.contains(&program)),
    };
    if reads && command.redirects.iter().all(discards) { Use::Reads } else { Use::Writes }
}

/// The word, or the value in `--option=value`, as far as it is known.
fn path_in(word: &Word) -> Option<&str> {
    let text = word.text.split_once('=').map_or(word.text.as_str(), |(_, value)| value);
    let known = text.split(['$', '`']).next()?;
    (!known.is_empty() && !known.contains('\n') && !known.contains("://")).then_some(known)
}

/// The path arguments of a tool, and the files of a Codex patch.
fn named_files(tool: &ToolCall) -> impl Iterator<Item = &str> {
    let is_path = |key: &str| ["path", "Path", "cwd", "workdir"].iter().any(|ending| key.ends_with(ending));
    let fields = tool.input.as_object().into_iter().flatten();
    // `dir_path` is the folder that the others start from.
    let named = fields.filter(move |(key, _)| is_path(key) && *key != "dir_path");
    let patch = tool.input["command"].as_str().unwrap_or_default().lines();
    let patched = patch.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)));
    named.filter_map(|(_, value)| value.as_str()).chain(patched.map(str::trim))
}

fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}
