//! Rust's system allocator, which takes other ways into libc for an over-aligned type.
use std::io::Read;

#[repr(align(4096))]
struct Page([u8; 12288]);

/// Keeps the compiler from removing the allocation.
fn keep<T>(value: T) {
    std::mem::forget(unsafe { std::ptr::read_volatile(&value) });
    std::mem::forget(value);
}

#[inline(never)]
fn over_aligned() {
    let page = Box::new(Page([1; 12288]));
    keep(page.0.as_ptr());
    keep(page);
}

#[inline(never)]
fn grown() {
    let mut pages: Vec<Page> = Vec::with_capacity(1);
    keep(pages.as_ptr());
    pages.reserve_exact(3);
    keep(pages);
}

#[inline(never)]
fn zeroed() {
    keep(vec![0u8; 7007]);
}

fn checkpoint(name: &str) {
    println!("{}", name);
    if std::io::stdin().read_exact(&mut [0]).is_err() {
        std::process::exit(0);
    }
}

fn main() {
    checkpoint("ready");
    over_aligned();
    grown();
    zeroed();
    checkpoint("done");
}
