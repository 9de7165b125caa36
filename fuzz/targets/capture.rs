#![no_main]

libfuzzer_sys::fuzz_target!(init: weirq::fuzz::write_seeds("capture"), |bytes: &[u8]| {
    weirq::fuzz::trace(bytes);
});
