//! The `csrprobe` program.

fn main() -> std::process::ExitCode {
    csrprobe::main()
}
