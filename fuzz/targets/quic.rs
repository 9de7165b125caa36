#![no_main]

libfuzzer_sys::fuzz_target!(init: weirq::fuzz::write_seeds("quic"), |bytes: &[u8]| {
    weirq::fuzz::quic(bytes);
});
