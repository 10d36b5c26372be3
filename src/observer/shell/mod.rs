//! The simple commands of a shell script, flat and in order, each with the folder that it runs in.
//!
//! Nothing is expanded or run. Quoted text and here-documents stay data.

mod word;
mod wrappers;

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use brush_parser::{Token, TokenizerOptions, uncached_tokenize_str};

pub use self::word::Word;

const MOST_BYTES: usize = 1 << 20;
/// The tokenizer recurses into each of these, so their number bounds its depth.
const EXPANSIONS: &[&str] = &["$(", "${", "$["];
const MOST_EXPANSIONS: usize = 2048;
const STACK_BYTES_PER_EXPANSION: usize = 32 << 10;
/// Scripts inside scripts: `$( )` and `bash -c`.
const MOST_DEPTH: usize = 8;
const MOST_FOLDER_BYTES: usize = 1024;
/// The tokenizer is quadratic in the words that follow a here-document's tag.
const DEADLINE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program and its arguments, without wrappers such as `env` or `timeout`.
    pub words: Vec<Word>,
    pub variables: Vec<(String, Word)>,
    /// The files that it reads or writes with `<` and `>`.
    pub redirects: Vec<Word>,
    /// Relative to where the script started; none after a `cd` that cannot be followed.
    pub folder: Option<PathBuf>,
    /// Its output goes into a `$( )`.
    pub captured: bool,
    /// Commands joined by `&&`, `||` or `|` share this number.
    pub chain: usize,
    /// How many `||` of its chain come before it.
    pub alternative: usize,
}

/// What a subshell inherits, and cannot change for its parent.
#[derive(Clone, Default)]
struct Scope {
    folder: Option<PathBuf>,
    /// Only those that steer `gh`.
    exported: Vec<(String, Word)>,
    captured: bool,
    chain: usize,
    alternative: usize,
    depth: usize,
}

impl Script {
    /// A script that is broken, or beyond the limits above, has no commands.
    pub fn parse(text: &str) -> Self {
        Self::within_limits(text).unwrap_or_default()
    }

    pub fn runs(&self, program: &str) -> bool {
        self.commands.iter().any(|command| command.program() == Some(program))
    }

    pub(super) fn within_limits(text: &str) -> Option<Self> {
        let expansions: usize = EXPANSIONS.iter().map(|opening| text.matches(opening).count()).sum();
        if text.len() > MOST_BYTES || expansions > MOST_EXPANSIONS {
            return None;
        }
        let (sender, receiver) = mpsc::channel();
        let text = text.replace("\r\n", "\n");
        let reader = std::thread::Builder::new().stack_size((expansions + 32) * STACK_BYTES_PER_EXPANSION);
        let _detached = reader.spawn(move || {
            let mut script = Self::default();
            script.read(&text, Scope { folder: Some(PathBuf::new()), ..Scope::default() });
            sender.send(script)
        });
        receiver.recv_timeout(DEADLINE).ok()
    }

    fn read(&mut self, text: &str, mut scope: Scope) {
        scope.depth += 1;
        if scope.depth > MOST_DEPTH {
            return;
        }
        let mut tokens = tokenize(text).unwrap_or_default().into_iter().peekable();
        let (mut outer, mut command) = (Vec::new(), Command::default());
        let mut braces = 0_usize;
        // A line that ends in `&&`, `||` or `|` goes on.
        let mut continues = false;
        while let Some(token) = tokens.next() {
            let operator = match token {
                Token::Operator(operator, _) => operator,
                Token::Word(raw, span) => {
                    let is_redirected = |next: &Token| {
                        matches!(next, Token::Operator(operator, next)
                            if operator.starts_with(['<', '>']) && next.start.index == span.end.index)
                    };
                    match raw.as_str() {
                        "{" => braces += 1,
                        "}" => braces = braces.saturating_sub(1),
                        _ => {}
                    }
                    // The 2 of `2>&1` is no argument.
                    if raw.parse::<u8>().is_err() || !tokens.peek().is_some_and(is_redirected) {
                        command.words.push(self.word(&raw, &scope));
                    }
                    continues = false;
                    continue;
                }
            };
            if matches!(operator.as_str(), "<<" | "<<-") {
                // The tag, the body, and the tag again.
                tokens.nth(2);
                continue;
            }
            if operator.contains(['<', '>']) {
                let target = tokens.next_if(|next| matches!(next, Token::Word(..)));
                command.redirects.extend(target.map(|target| self.word(target.to_str(), &scope)));
                continue;
            }
            self.finish(std::mem::take(&mut command), &mut scope);
            match operator.as_str() {
                "(" => outer.push(scope.clone()),
                ")" => scope = outer.pop().unwrap_or(scope),
                "||" => scope.alternative += 1,
                "&&" | "|" | "|&" => {}
                _ if continues => {}
                // A group is one link of the chain around it.
                _ if scope.alternative > 0 && (braces > 0 || !outer.is_empty() || scope.depth > 1) => {}
                _ => (scope.chain, scope.alternative) = (self.commands.len(), 0),
            }
            continues = operator != ")";
        }
        self.finish(command, &mut scope);
    }

    fn word(&mut self, raw: &str, scope: &Scope) -> Word {
        let (word, substitutions) = Word::read(raw);
        for inner in substitutions {
            self.read(inner, Scope { captured: true, ..scope.clone() });
        }
        word
    }

    fn finish(&mut self, mut command: Command, scope: &mut Scope) {
        if command.words.is_empty() && command.redirects.is_empty() {
            return;
        }
        command.variables.clone_from(&scope.exported);
        wrappers::unwrap(&mut command);
        match command.program() {
            Some("cd" | "pushd") => scope.folder = command.destination(scope.folder.take()),
            Some("popd") => scope.folder = None,
            Some("export") => scope.export(command.words.iter().filter_map(Word::assignment)),
            _ => {}
        }
        if let Some(inner) = wrappers::inline_script(&command) {
            let mut scope = scope.clone();
            scope.export(command.variables.iter().cloned());
            return self.read(inner, scope);
        }
        let Scope { folder, captured, chain, alternative, .. } = scope.clone();
        self.commands.push(Command { folder, captured, chain, alternative, ..command });
    }
}

impl Command {
    /// The program's name without its folder.
    pub fn program(&self) -> Option<&str> {
        self.words.first()?.text.rsplit('/').next()
    }

    pub fn changes_folder(&self) -> bool {
        matches!(self.program(), Some("cd" | "pushd" | "popd"))
    }

    pub fn variable(&self, name: &str) -> Option<&Word> {
        self.variables.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Where a `cd` leads from `folder`.
    fn destination(&self, folder: Option<PathBuf>) -> Option<PathBuf> {
        let target = self.words.iter().skip(1).find(|word| !word.text.starts_with('-'))?.literal()?;
        let path = if target.starts_with(['/', '~']) { target.into() } else { folder?.join(target) };
        Some(path).filter(|path: &PathBuf| path.as_os_str().len() <= MOST_FOLDER_BYTES)
    }
}

impl Scope {
    fn export(&mut self, variables: impl Iterator<Item = (String, Word)>) {
        for (name, mut value) in variables.filter(|(name, _)| matches!(name.as_str(), "GH_REPO" | "GH_HOST"))
        {
            // Every later command gets a copy.
            value.text.truncate(value.text.floor_char_boundary(MOST_FOLDER_BYTES));
            self.exported.retain(|(known, _)| *known != name);
            self.exported.push((name, value));
        }
    }
}

/// Only brush's tokenizer is used: its grammars backtrack, in exponential time on nested input.
fn tokenize(text: &str) -> Option<Vec<Token>> {
    // The tokenizer may never end on a here-document whose tag is empty.
    let has_empty_tag = text.split("<<").skip(1).any(|rest| {
        let tag = rest.trim_start_matches(['-', ' ', '\t']).replace("\\\n", "");
        let unquoted = tag.trim_start_matches(['\'', '"']);
        tag.len() - unquoted.len() > 1 && !unquoted.starts_with(char::is_alphanumeric)
    });
    if has_empty_tag {
        return None;
    }
    uncached_tokenize_str(&format!("{text}\n"), &TokenizerOptions::default()).ok()
}
