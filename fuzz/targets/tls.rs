#![no_main]

libfuzzer_sys::fuzz_target!(init: weirq::fuzz::write_seeds("tls"), |bytes: &[u8]| {
    weirq::fuzz::tls(bytes);
});
