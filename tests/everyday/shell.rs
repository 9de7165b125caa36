//! `weirq shell`, with its statements on a pipe. tests/cli/terminal.rs has it on a terminal.

use crate::{Ran, common, folder_of, sample, text_of};

fn shell(statements: &str) -> Ran {
    let folder = folder_of(&[("a.pcap", &sample())]);
    common::weirq(
        &["shell", "-r", text_of(folder.path()), "--format", "csv"],
        statements.as_bytes(),
    )
}

#[test]
fn views_and_settings_last_from_one_statement_to_the_next() {
    let ran = shell(
        "CREATE VIEW big AS SELECT * FROM udp WHERE len > (SELECT min(len) FROM udp);
        CREATE VIEW big AS SELECT ts, ';' AS mark FROM big;
        SET timezone = 'Asia/Tokyo'
        -- A comment; and a query over several lines.
        SELECT extract(hour FROM ts) AS h, mark

        FROM big; .mode json
        SELECT count(*) AS n FROM big;
        quit
        SELECT 1 FROM udp;",
    );
    assert_eq!(
        (ran.status, &*ran.stdout, &*ran.stderr),
        (0, "h,mark\n19,\";\"\n19,\";\"\n{\"n\":2}\n", "")
    );
}

#[test]
fn it_lists_and_describes_what_there_is() {
    for (statement, part) in [
        ("SHOW TABLES", "handshakes"),
        ("show tables;", "top_talkers"),
        ("DESCRIBE tcp", "src_port"),
        ("describe handshake_rtt;", "INTERVAL"),
        ("DESCRIBE SELECT median(len) AS m FROM tcp", "DOUBLE"),
        ("EXPLAIN SELECT len FROM tcp", "scan tcp"),
        ("handshake_rtt", ",0.002"),
        ("help", "SET format"),
    ] {
        let ran = shell(statement);
        assert!(
            ran.says(0, "").stdout.contains(part),
            "{statement}: {}",
            ran.stdout
        );
    }
}

#[test]
fn in_a_script_the_first_error_ends_it() {
    let ran = shell("SELECT lenn FROM tcp;\nSELECT 1 FROM tcp;");
    assert_eq!(ran.says(2, "`len`").stdout, "");
    common::weirq(&["shell", "-r", "-"], b"").says(2, "needs files");
    common::weirq(&["shell", "-r", "absent.pcap"], b"").says(1, "absent.pcap");
}
