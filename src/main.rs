fn main() -> std::process::ExitCode {
    leafwatch::commands::main()
}
