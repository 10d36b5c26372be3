//! Work that outlives the call: it runs in `worktally background JOB`, which nobody waits for.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::error::{IoContext, Result};
use crate::git::Repository;
use crate::settings::Home;

/// Below about a hundred files, reading them all costs less than a process.
const SMALL_INDEX_BYTES: u64 = 8 << 10;

pub(super) fn command(home: &Home, job: &str) -> Result<Command> {
    // After an upgrade, Linux reports a running server's program as "PATH (deleted)".
    let program =
        if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let mut command = Command::new(program.cannot("find", "worktally".as_ref())?);
    command.arg0("worktally").args(["background", job]).env("WORKTALLY_HOME", home.path()).current_dir("/");
    // Whoever reads our output waits until every holder of the pipe has closed it.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

pub(super) fn launch(mut command: Command) -> Result<()> {
    let mut child = command.spawn().cannot("run", command.get_program().as_ref())?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// Has a new worktree's index refreshed, where that is worth a process.
pub(super) fn refresh_later(home: &Home, worktree: &Repository) -> Result<()> {
    if worktree.git_dir.join("index").metadata().is_ok_and(|index| index.len() > SMALL_INDEX_BYTES) {
        let mut command = command(home, "refresh")?;
        command.arg(worktree.work_tree()?);
        launch(command)?;
    }
    Ok(())
}

/// Git distrusts files as new as the index, and reads them at every scan until it is rewritten
/// in a later second.
pub fn refresh(root: &Path) -> Result<()> {
    std::thread::sleep(Duration::from_millis(1100));
    Repository::linked_at(root).map_or(Ok(()), |worktree| worktree.refresh_index())
}
