#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| claude_backup::fuzz::inputs(data));
