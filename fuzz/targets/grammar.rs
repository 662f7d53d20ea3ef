#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    jebena::fuzzing::run("grammar", bytes);
});
