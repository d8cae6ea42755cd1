fn main() -> std::process::ExitCode {
    spokeshave::main()
}
