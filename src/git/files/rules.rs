//! Ignore rules and attributes. git evaluates them; libgit2 gets some of both wrong.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::{Checkout, as_path};
use crate::error::Result;
use crate::system::files;

/// What git's configuration adds to the rule files inside the work tree.
#[derive(Debug, Default)]
pub struct Rules {
    /// Every file outside the work tree whose change can change an answer. Some do not exist.
    pub sources: Vec<PathBuf>,
    pub attribute_files: Vec<PathBuf>,
    /// The filters that are set up to run both ways.
    pub drivers: BTreeSet<String>,
    /// False only if git would certainly find no attributes outside the work tree and the index.
    may_have_attributes: bool,
    pub(super) is_sparse: bool,
    autocrlf: bool,
}

/// What git does to a file's bytes on their way into a blob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conversion {
    None,
    /// Line endings, `ident` or an encoding.
    Text,
    Filter(String),
}

impl Checkout {
    pub fn rules(&self) -> Result<Rules> {
        let listing = self.git().args(["config", "--list", "-z", "--show-origin"]).run()?;
        let (mut sources, mut config) = (BTreeSet::new(), HashMap::new());
        let mut fields = listing.split_str("\0");
        while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
            sources.extend(origin.strip_prefix(b"file:").map(|file| self.on_disk(file)));
            let (key, value) = setting.split_once_str("\n").unwrap_or((setting, b"true"));
            config.insert(key.to_str_lossy().into_owned(), value);
        }
        let home = std::env::home_dir().unwrap_or_default();
        let xdg = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let xdg = xdg.map_or_else(|| home.join(".config"), PathBuf::from).join("git");
        let file = |key: &str, default: &str| match config.get(key) {
            Some(path) => files::resolve(&self.root, as_path(path)),
            None => xdg.join(default),
        };
        let info = self.repository.common_dir.join("info");
        let mut attribute_files = vec![file("core.attributesfile", "attributes"), info.join("attributes")];
        // It exits with 1 if that file is switched off. Before 2.42, git cannot say.
        let system = self.git().args(["var", "GIT_ATTR_SYSTEM"]).output()?;
        attribute_files.extend(system.stdout.lines().map(|path| self.on_disk(path)));
        sources.extend(attribute_files.clone());
        sources.extend([file("core.excludesfile", "ignore"), info.join("exclude")]);
        sources.extend([home.join(".gitconfig"), xdg.join("config")]);
        sources.insert(self.repository.git_dir.join("config.worktree"));

        let has = |name: &str, way: &str| {
            config.get(&format!("filter.{name}.{way}")).is_some_and(|command| !command.is_empty())
        };
        let drivers = config
            .keys()
            .filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0))
            .filter(|name| has(name, "process") || (has(name, "clean") && has(name, "smudge")));
        let is_on = |key: &str| {
            config.get(key).is_some_and(|value| {
                !["false", "no", "off", "0", ""].contains(&&*value.to_lowercase().to_str_lossy())
            })
        };
        let may_have_attributes = !matches!(system.status.code(), Some(0 | 1))
            || attribute_files.iter().any(|file| file.exists())
            || config.contains_key("attr.tree")
            || std::env::var_os("GIT_ATTR_SOURCE").is_some();
        Ok(Rules {
            may_have_attributes,
            sources: sources.into_iter().collect(),
            attribute_files,
            drivers: drivers.map(str::to_owned).collect(),
            is_sparse: is_on("core.sparsecheckout"),
            autocrlf: is_on("core.autocrlf"),
        })
    }

    /// Those of `paths` that would be ignored if untracked, by the `.gitignore` files in `folder`.
    pub fn ignored(&self, folder: &Path, paths: &[&[u8]]) -> Result<HashSet<BString>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // "./" keeps a leading colon from being read as pathspec magic.
        let input = bstr::concat(paths.iter().flat_map(|&path| [b"./", path, b"\0"]));
        let mut git = self.git_in(folder).args(["check-ignore", "--no-index", "-z", "--stdin"]).input(input);
        let output = git.output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(git.failure(&output));
        }
        Ok(output
            .stdout
            .split_str("\0")
            .filter_map(|path| path.strip_prefix(b"./"))
            .map(BString::from)
            .collect())
    }

    /// The conversion of each of `paths`, in their order. `has_attributes` says whether the work
    /// tree or the index has a `.gitattributes`.
    pub fn conversions(
        &self,
        rules: &Rules,
        has_attributes: bool,
        paths: &[&[u8]],
    ) -> Result<Vec<Conversion>> {
        let mut listing = Vec::new();
        if !paths.is_empty() && (has_attributes || rules.may_have_attributes) {
            let input = bstr::concat(paths.iter().flat_map(|&path| [path, b"\0"]));
            listing = self.git().args(["check-attr", "--all", "-z", "--stdin"]).input(input).run()?;
        }
        let fields: Vec<&[u8]> = listing.split_str("\0").collect();
        let mut rest = fields.as_chunks::<3>().0;
        let conversion = |path: &&[u8]| {
            let own = rest.iter().take_while(|[owner, ..]| owner == path).count();
            let attributes = rest.split_off(..own).unwrap_or_default();
            let value = |name: &str| Some(attributes.iter().find(|[_, key, _]| *key == name.as_bytes())?[2]);
            let is_on = |name: &str| value(name).is_some_and(|value| value != b"unset");
            let line_endings = match value("text").or(value("crlf")) {
                Some(value) => value != b"unset",
                None => rules.autocrlf || is_on("eol"),
            };
            match value("filter") {
                Some(name) if is_on("filter") => Conversion::Filter(name.to_str_lossy().into_owned()),
                _ if line_endings || is_on("ident") || is_on("working-tree-encoding") => Conversion::Text,
                _ => Conversion::None,
            }
        };
        Ok(paths.iter().map(conversion).collect())
    }
}
