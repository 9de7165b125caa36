#![no_main]

libfuzzer_sys::fuzz_target!(init: weirq::fuzz::write_seeds("http"), |bytes: &[u8]| {
    weirq::fuzz::http(bytes);
});
