//! Input that can't be read at all, or not to its end.

use crate::build::Order::{Big, Little};
use crate::build::*;
use crate::common::weirq;
use crate::{run, run_files};

const SQL: &str = "SELECT count(*) FROM packets";

#[test]
fn a_foreign_file_is_refused_with_advice() {
    let tar = [&[0; 257], &b"ustar"[..], &[0; 250]].concat();
    for (file, advice) in [
        (hex("1f9d90 30 5c 0a"), "gzip -d FILE.Z"),
        (compress("gzip", &tar), "tar -xf"),
        (tar, "tar -xf"),
        (b"PK\x03\x04....".to_vec(), "unzip"),
        (Big.header(MODIFIED, 1), "editcap"),
        (
            compress("xz", &compress("gzip", b"1\n")),
            "compressed twice",
        ),
        (
            b"Dear reader,\nthese are no packets.\n".to_vec(),
            "no pcap, pcapng or text trace",
        ),
        (
            (0..=255).cycle().take(5_000).collect(),
            "no pcap, pcapng or text trace",
        ),
        (Vec::new(), "it is empty"),
    ] {
        run_files(&[&file], SQL).expect(1, &[], advice);
        run(&file, "SELECT ts FROM packets", &[]).expect(1, &[], advice);
    }
}

#[test]
fn a_wrong_path_is_named() {
    weirq(&["run", "-r", "no-such.pcap", "-e", SQL], b"").expect(1, &[], "can't read no-such.pcap");
    weirq(&["run", "-r", "src", "-e", SQL], b"").expect(1, &[], "files is a trace");
}

#[test]
fn damage_ends_a_capture_at_a_named_byte() {
    let pcap = capture(1, &frame());
    let block = Little.enhanced(0, 1, &frame());
    let pcapng = [Little.opening(), block.clone()].concat();
    for (sound, rest, reason) in [
        (&pcap, pcap[24..30].to_vec(), "the capture is cut short"),
        (&pcap, pcap[24..90].to_vec(), "the capture is cut short"),
        (
            &pcap,
            Little.words(&[1, 0, u32::MAX, u32::MAX, 0]),
            "a record claims 4294967295 bytes",
        ),
        (&pcap, vec![0; 64], "zeros stand where a record should"),
        (&pcapng, block[..40].to_vec(), "the capture is cut short"),
        (
            &pcapng,
            patched(block.clone(), 4, "fcffffff"),
            "a record claims 4294967292 bytes",
        ),
        (
            &pcapng,
            patched(block.clone(), 4, "00"),
            "a block has an impossible length",
        ),
        (
            &pcapng,
            patched(block.clone(), 4, "40"),
            "a block's two lengths differ",
        ),
        (
            &pcapng,
            patched(block.clone(), 8, "01"),
            "a packet names an interface that was not described",
        ),
        (
            &pcapng,
            patched(block.clone(), 20, "ff"),
            "a packet is longer than its block",
        ),
    ] {
        let file = [&sound[..], &rest].concat();
        let message = format!("at byte {}, {reason}", sound.len());
        run(&file, SQL, &[]).expect(3, &["1"], &message);
        run_files(&[&file], SQL).expect(3, &["1"], &message);
    }
}

#[test]
fn a_cut_compressed_stream_is_never_taken_for_the_end() {
    for format in COMPRESSIONS {
        let stream = compress(format, b"1 1 2 3 4 5\n");
        for kept in [1, 8] {
            let file = [&stream[..], &stream[..kept]].concat();
            run(&file, SQL, &[]).expect(3, &["1"], "cut short or damaged");
            run_files(&[&file], SQL).expect(3, &["1"], "cut short or damaged");
        }
    }
}

#[test]
fn an_endless_line_meets_a_limit() {
    let ended = format!("1 1 2 3 4 5\n#{}\n2 1 2 3 4 5\n", "-".repeat(1 << 16));
    for ran in [
        run(ended.as_bytes(), SQL, &[]),
        run_files(&[ended.as_bytes()], SQL),
    ] {
        assert!(
            ran.status == 1 && ran.stderr.contains("at byte 12, a line is longer"),
            "{}",
            ran.stderr
        );
    }
    for (start, message) in [
        ("1 1 2 3 4 5\n", "longer than the limit of 64 KiB"),
        ("", "no pcap, pcapng or text"),
    ] {
        let ran = run(&[start.as_bytes(), &vec![b'7'; 3 << 20]].concat(), SQL, &[]);
        assert!(
            ran.status == 1 && ran.stderr.contains(message),
            "{}",
            ran.stderr
        );
    }
}
