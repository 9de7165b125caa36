fn main() {
    // The built-in questions are compiled in, so a new or changed one needs a new build.
    println!("cargo::rerun-if-changed=queries");
}
