fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Relocating half a megabyte of tables at each start took as long as the rest of a read-only hook.
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
