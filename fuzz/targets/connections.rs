#![no_main]

libfuzzer_sys::fuzz_target!(init: weirq::fuzz::write_seeds("connections"), |bytes: &[u8]| {
    weirq::fuzz::connections(bytes);
});
