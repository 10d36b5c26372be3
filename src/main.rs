fn main() -> std::process::ExitCode {
    worktally::run()
}
