#![no_main]

libfuzzer_sys::fuzz_target!(init: weirq::fuzz::write_seeds("dns"), |bytes: &[u8]| {
    weirq::fuzz::dns(bytes);
});
