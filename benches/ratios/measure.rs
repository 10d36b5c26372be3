//! Interleaved timing, and one row of the table.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::support::{Server, Value};

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times faster.
    Faster(f64),
    /// At most this many times the baseline.
    Within(f64),
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The median of each side. The sides take turns, and take turns at going first.
pub fn interleave<const N: usize>(rounds: usize, sides: [&mut dyn FnMut() -> Duration; N]) -> [Duration; N] {
    let mut samples: [Vec<Duration>; N] = std::array::from_fn(|_| Vec::new());
    for round in 0..rounds {
        for side in (0..N).map(|turn| (turn + round) % N) {
            samples[side].push(sides[side]());
        }
    }
    samples.map(|mut samples| {
        samples.sort();
        samples[samples.len() / 2]
    })
}

pub fn report(work: &str, beside: &str, [ours, theirs]: [Duration; 2], target: Target) {
    report_in("ms", work, beside, [ours, theirs].map(|time| time.as_secs_f64() * 1e3), target);
}

pub fn report_in(unit: &str, work: &str, beside: &str, [ours, theirs]: [f64; 2], target: Target) {
    let (faster, within) =
        (format!("{:.1}× faster", theirs / ours), format!("{:.2}× as much", ours / theirs));
    let verdict = |met: bool| if met { "yes" } else { "**no**" };
    let (ratio, target, met) = match target {
        Target::Faster(times) => (faster, format!("{times}× faster"), verdict(theirs / ours >= times)),
        Target::Within(times) => (within, format!("at most {times}×"), verdict(ours / theirs <= times)),
    };
    println!("| {work} | {beside} | {ours:.2} {unit} | {theirs:.2} {unit} | {ratio} | {target} | {met} |");
}

/// A peer's program, or a row that says it was skipped.
pub fn peer(name: &str) -> Option<PathBuf> {
    which::which(name).inspect_err(|_| println!("| skipped | {name} is not on PATH | | | | | |")).ok()
}

/// Runs a program that must succeed, and returns its output.
pub fn run(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().expect("the program starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Times a tool call that must succeed, and returns its result too.
pub fn call(server: &mut Server, tool: &str, arguments: Value) -> (Duration, Value) {
    let start = Instant::now();
    let mut result = server.result(tool, arguments);
    let elapsed = start.elapsed();
    assert!(result["isError"] != true, "{tool}: {result}");
    (elapsed, result["structuredContent"].take())
}

/// Resident memory in MB, and the CPU time used so far.
pub fn usage(server: &Server) -> (f64, Duration) {
    let (mut system, pid) = (System::new().expect("processes can be read"), Pid::from_u32(server.pid()));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    let process = system.process(pid).expect("the server runs");
    (process.memory() as f64 / 1e6, Duration::from_millis(process.accumulated_cpu_time()))
}
