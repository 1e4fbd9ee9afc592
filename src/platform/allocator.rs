//! musl's allocator takes one lock for all threads, which a parallel scan would queue for.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
