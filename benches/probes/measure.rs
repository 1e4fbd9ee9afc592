//! Runs a command, and writes its nanoseconds and peak resident KiB to a file.
//! Linux counts the parent's memory into a child's peak, so the parent has to be smaller than Python.
//! Usage: measure FILE COMMAND...

use std::ffi::{c_int, c_long};

#[repr(C)]
#[derive(Default)]
struct Usage {
    times: [c_long; 4],
    peak_kib: c_long,
    rest: [c_long; 13],
}

unsafe extern "C" {
    fn getrusage(who: c_int, usage: *mut Usage) -> c_int;
}

fn main() {
    const CHILDREN: c_int = -1;
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let start = std::time::Instant::now();
    let status = std::process::Command::new(&args[1])
        .args(&args[2..])
        .status()
        .expect("could not start");
    let (elapsed, mut usage) = (start.elapsed(), Usage::default());
    // SAFETY: `Usage` has the layout of `struct rusage`.
    assert_eq!(unsafe { getrusage(CHILDREN, &mut usage) }, 0);
    std::fs::write(
        &args[0],
        format!("{} {}", elapsed.as_nanos(), usage.peak_kib),
    )
    .expect("could not write");
    std::process::exit(status.code().unwrap_or(128));
}
