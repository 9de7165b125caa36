//! `weirq FILE`. tests/report.rs has its page.

use crate::trace::{Trace, flow};
use crate::{common, folder_of, sample, text_of};

/// The lines, with each run of spaces as one.
fn summary(trace: &[u8], flags: &[&str]) -> String {
    let ran = common::weirq(&[&["-"], flags].concat(), trace);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let lines = ran
        .stdout
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    Vec::from_iter(lines).join("\n")
}

#[test]
fn each_part_has_its_figures_and_names_a_question() {
    let text = summary(&sample(), &["--timezone", "Asia/Tokyo"]);
    for part in [
        "standard input: 11 packets, 744 B, 5 senders, 4 connections\n",
        "2024-01-01 19:00:00 to 19:00:06 Asia/Tokyo (6 s)\nmean 992 bit/s and 1.83 packets/s;",
        "tcp 80 (http) 350 B 47%",
        "10.0.0.1 280 B 37.6%",
        "www.example.com 1 100%",
        "10.0.0.1 and 192.0.2.80 350 B 47%",
        "1 HTTP error from 192.0.2.80 -q http_errors",
    ] {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
    let questions: Vec<&str> = text
        .split("-q ")
        .skip(1)
        .filter_map(|rest| rest.split([' ', '\n', ',']).next())
        .collect();
    assert_eq!(questions.len(), 7);
    for question in questions {
        common::weirq(&["explain", "-q", question], b"").says(0, "");
    }
}

#[test]
fn odd_traces_have_a_summary_too() {
    assert_eq!(
        summary(&common::pcap(&[]), &[]),
        "standard input: 0 packets"
    );
    let text = summary(b"1 7 9 4000 53\n", &[]);
    assert!(
        text.contains("1 packet, 1 sender")
            && text.contains("udp 53 (dns) 1 100%")
            && text.contains("trouble: none"),
        "{text}"
    );

    // A century passes between two packets, and a name would clear the screen.
    let request = b"GET / HTTP/1.1\r\nHost: a\xe2\x80\xaeb\r\n\r\n";
    let mut trace = Trace::default();
    trace.ask(0, flow("10.0.0.1:4000", "10.0.0.2:53"), 1, "\x1b[2J");
    trace.exchange(
        3_000_000_000_000,
        flow("10.0.0.1:4000", "10.0.0.2:80"),
        request,
        1,
        b"",
    );
    let text = summary(&trace.pcap(), &[]);
    assert!(
        text.contains("[2j") && !text.contains(['\x1b', '\u{202e}']),
        "{text}"
    );
}

#[test]
fn a_first_word_is_a_file_only_if_it_is_no_command() {
    let folder = folder_of(&[("explain", &sample()), ("trace", &sample())]);
    let in_folder = |word| {
        let output = common::command(&[word])
            .current_dir(folder.path())
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(in_folder("trace").starts_with("trace: 11 packets"));
    assert!(in_folder("explain").starts_with("The streams"));
    assert!(in_folder("explian").contains("similar subcommand"));
    assert!(in_folder("absent.pcap").contains("can't read absent.pcap"));
    common::weirq(&[text_of(folder.path()), "--report", "r.json"], b"").says(2, ".html");
}

#[test]
fn a_flood_and_guessed_passwords_are_signs_of_trouble() {
    let mut trace = Trace::default();
    for n in 0..200 {
        trace.tcp(
            n,
            flow(&format!("10.1.0.{n}:4000"), "10.0.0.2:80"),
            "S",
            0,
            0,
        );
    }
    for n in 200..210 {
        let login = flow(&format!("10.0.0.1:4{n}"), "10.0.0.2:22");
        trace.connect(n, login).tcp(n + 10, login, ".", 1, 100);
    }
    let text = summary(&trace.pcap(), &[]);
    for part in [
        "200 SYNs of a flood to 10.0.0.2 -q syn_flood",
        "10 likely SSH guesses from 10.0.0.1 -q ssh_brute_force",
    ] {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
