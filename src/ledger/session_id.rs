//! A session's id: any text of up to 128 bytes, which never becomes a path as it stands.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::system::files;

const DAMAGED: &str = "damaged-ledger:";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct SessionId(String);

impl SessionId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A readable start, then a digest that keeps ids apart where names ignore letter case.
    pub fn file_stem(&self) -> String {
        let is_stem =
            |stem: &&str| stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if let Some(stem) = self.0.strip_prefix(DAMAGED).filter(is_stem) {
            return stem.to_owned();
        }
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let start: String = self.0.chars().take(40).map(plain).collect();
        format!("{}_{}", start.trim_matches('-'), files::digest(&self.0))
    }

    /// Stands in for the id of a ledger whose first line is damaged, and names the same file.
    pub(super) fn from_file_stem(stem: &str) -> Self {
        Self(format!("{DAMAGED}{stem}"))
    }
}

impl TryFrom<String> for SessionId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let hint = "use any text of 1 to 128 bytes";
        match text.len() {
            0 => Err(Error::invalid("the session id is empty", hint)),
            1..=128 => Ok(Self(text)),
            length => Err(Error::new(Code::TooLarge, format!("the session id has {length} bytes"), hint)),
        }
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
