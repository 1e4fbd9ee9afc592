fn main() {
    std::process::exit(claude_backup::cli::main());
}
