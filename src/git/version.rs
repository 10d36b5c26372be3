//! The installed git's version.

use std::path::Path;

use super::command::Git;
use crate::error::{Code, Error, Result};

const OLDEST: [u32; 2] = [2, 39];

/// The version, such as "2.47.3", of a git that is new enough.
pub fn check() -> Result<String> {
    let said = Git::at(Path::new("/")).arg("version").text()?;
    let version = said.split_whitespace().nth(2).unwrap_or_default();
    if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST) {
        return Err(Error::new(
            Code::GitFailed,
            format!("git {version} is too old"),
            "install git 2.39 or newer",
        ));
    }
    Ok(version.to_owned())
}
