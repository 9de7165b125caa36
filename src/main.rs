//! The `weirq` command.

// Workers make and free a few hundred columns for each batch, often on different threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    weirq::command_line()
}
