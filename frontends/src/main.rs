fn main() -> std::process::ExitCode {
    omp::cli::main()
}
