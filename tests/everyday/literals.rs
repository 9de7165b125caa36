//! A literal means what a network engineer means by it, and one that can never match draws a warning.

use crate::{check_queries, check_values, run, sample};

#[track_caller]
fn check_counts(stream: &str, cases: &[(&str, u32)]) {
    for (condition, count) in cases {
        let sql = format!("SELECT count(*) FROM {stream} WHERE {condition}");
        run(&sample(), &sql, &[]).gives(&count.to_string(), condition);
    }
}

#[test]
fn an_address_equals_a_network_that_holds_it() {
    check_counts(
        "packets",
        &[
            ("src = '10.0.0.0/8'", 7),
            ("'10.0.0.77/24' = src", 4),
            ("src <> '10.0.0.0/8'", 4),
            (
                "src IN ('10.0.1.0/24', '192.0.2.53', '2001:db8::/32', '10.0.1.0/30')",
                5,
            ),
            ("src NOT IN ('0.0.0.0/0', '::/0')", 0),
            ("CASE src WHEN '10.0.1.0/24' THEN true END", 3),
            ("src IS NOT DISTINCT FROM '10.0.1.0/24'", 3),
            ("nullif(src, '10.0.0.0/8') IS NULL", 7),
            ("src << '10.0.0.0/8'", 7),
            ("src = prefix(dst, 32)", 1),
            (
                "src IN (SELECT prefix(src, 8) FROM tcp WHERE dst_port = 443)",
                7,
            ),
            // A network equals only itself.
            ("prefix(src, 24) = '10.0.1.0/24'", 3),
            ("prefix(src, 24) IN ('10.0.0.0/8')", 0),
            ("prefix(src, 24) << '10.0.1.0/24'", 0),
        ],
    );
}

#[test]
fn names_and_link_addresses_match_in_any_spelling() {
    check_counts(
        "packets",
        &[
            ("dns_name = 'WWW.Example.com.'", 2),
            ("dns_name IN ('x', 'www.EXAMPLE.com')", 2),
            ("dns_name LIKE '%.Example.COM.'", 2),
            (
                "ends_with(dns_name, '.COM.') AND contains(dns_name, 'WWW.')",
                2,
            ),
            ("domain(dns_name, 2) = 'Example.com'", 2),
            (
                "src_mac = '02-02-02-02-02-02' AND dst_mac = '0404.0404.0404'",
                11,
            ),
            (
                "src_mac IN ('2:2:2:2:2:2') AND dst_mac = '040404040404' AND src_mac LIKE '02-02%'",
                11,
            ),
        ],
    );
    check_counts(
        "http",
        &[
            ("host = 'www.example.COM'", 1),
            ("host LIKE '%.example.com'", 1),
        ],
    );
    check_counts(
        "connections",
        &[
            ("service = 'HTTP' AND server_name = 'WWW.example.com'", 1),
            ("state = 'Half-Open'", 0),
        ],
    );
    check_counts(
        "tls",
        &[("version IN ('TLSv1.2', '1.3', 'SSLv3', 'tls1')", 0)],
    );
    check_counts(
        "(SELECT min(dns_name) AS n FROM udp GROUP BY src)",
        &[("n = 'WWW.example.com'", 2)],
    );
}

#[test]
fn numbers_have_their_names() {
    check_counts(
        "packets",
        &[
            ("proto = 'UDP'", 3),
            ("proto IN ('tcp', 17) AND proto <> '1'", 11),
            ("dns_type = 'a' AND dns_rcode = 'NXDOMAIN'", 1),
            ("dns_type = 'AAAA'", 0),
            ("ethertype = 'ipv6'", 1),
            ("dst_port = 'https'", 3),
        ],
    );
}

#[test]
fn port_and_host_mean_either_end() {
    check_counts(
        "packets",
        &[
            ("port = 53", 2),
            ("port <> 80", 6),
            ("port NOT IN (53, 80)", 4),
            ("port BETWEEN 100 AND 500", 3),
            ("packets.port > 4999", 1),
            ("host = '192.0.2.53' OR host <<= '2001:db8::/32'", 3),
            ("host <> '10.0.0.0/24'", 4),
        ],
    );
    check_counts("connections", &[("port = 80 AND host = '10.0.0.1'", 1)]);
    check_queries(&[
        ("SELECT dst_port AS port FROM packets WHERE port = 53", "53"),
        (
            "SELECT count(*) FROM (SELECT *, 1 AS port FROM packets) WHERE port = 53",
            "0",
        ),
    ]);
}

#[test]
fn bytes_are_bytes() {
    check_counts(
        "tcp",
        &[
            (r"contains(payload, '\x1603')", 1),
            (
                r"starts_with(payload, '\x16\x03') AND payload = '\x16 03 0a 25'",
                1,
            ),
            (r"payload LIKE '\x1603_\x25'", 1),
            (r"payload LIKE '\x16\x25'", 0),
            (r"contains(payload, 'HTTP/1.1\x0d\x0aHost')", 1),
            ("payload LIKE '__AB' AND length(payload || payload) = 8", 2),
            ("payload ILIKE '%host: www%'", 1),
            (r"payload ~ '^\x16..%$' OR payload ~ '^\xff.A'", 2),
        ],
    );
}

#[test]
fn nothing_is_taken_for_an_alias_or_run_from_a_comment() {
    check_values(
        &[],
        &[
            (
                "3000000 / 1_000_000, 12 & 0b1000, 0o17, 0xFF_FF, 0X1f, 1_000.5, -1_0",
                "3,8,15,65535,31,1000.5,-10",
            ),
            ("6#3, 6 #3, 1#ttl, 1 AS #1, 7AS seven", "5,5,65,1,7"),
            (
                "INTERVAL 500 ms, INTERVAL '2' min, INTERVAL 5s, INTERVAL '1 hour' m",
                "0.5,120,5,3600",
            ),
            (
                "1 /*! + 1 */, 2 /*!50000 * 2 */, '/*! x */'",
                "1,2,/*! x */",
            ),
            ("6 ^ 0x3, ttl ^ proto, 7 / 2", "5,81,3"),
        ],
    );
}

#[test]
fn what_is_likely_a_mistake_draws_a_warning() {
    for (sql, warning) in [
        ("SELECT sum(len) / 10^6 FROM packets", "power"),
        ("SELECT src dst FROM packets", "a comma"),
        ("SELECT vlan ISNULL FROM packets", "IS NULL"),
        ("SELECT syn || ack FROM tcp", "write OR"),
        ("SELECT 1 FROM tcp udp", "not for a stream"),
        ("SELECT 1 FROM tcp WHERE port = 70000", "from 0 to 65535"),
        ("SELECT 1 FROM tcp WHERE ttl > 255", "from 0 to 255"),
        ("SELECT 1 FROM tcp WHERE len / 2 = 1.5", "no fraction"),
        ("SELECT 1 FROM tcp WHERE len BETWEEN 9 AND 1", "swap"),
        ("SELECT 1 FROM tcp WHERE vlan = NULL", "IS NULL"),
        ("SELECT 1 FROM tcp WHERE len NOT IN (1, NULL)", "IS NULL"),
        (
            "SELECT 1 FROM tcp WHERE src_mac = '02:02:02'",
            "no MAC address",
        ),
        (
            "SELECT 1 FROM tcp WHERE substring(payload, 1, 2) = '1603'",
            "2 bytes are compared with 4",
        ),
        (
            r"SELECT 1 FROM tcp WHERE contains(payload, '\r\n')",
            "escapes nothing",
        ),
        ("SELECT 1 FROM udp WHERE dns_name = '*.example.com'", "LIKE"),
        ("SELECT 1 FROM udp WHERE dns_name = 'bücher.de'", "xn--"),
        ("SELECT 1 FROM udp WHERE dns_name ~ 'Example'", "~*"),
        (
            "SELECT 1 FROM connections WHERE state = 'established'",
            "'midstream'",
        ),
        ("SELECT 1 FROM http WHERE method = 'get'", "'GET'"),
    ] {
        let ran = run(&sample(), sql, &[]);
        ran.says(0, warning);
        assert_eq!(ran.stderr.matches("warning: ").count(), 1, "{}", ran.stderr);
    }
}

#[test]
fn no_ready_question_draws_a_warning() {
    let groups = ["alerts", "apps", "dns", "tcp", "traffic"];
    for args in [
        &[&["explain", "-q"][..], &groups].concat()[..],
        &["explain", "-q", "standard"],
    ] {
        let ran = crate::common::weirq(args, b"");
        assert_eq!((ran.status, &*ran.stderr), (0, ""));
    }
}

#[test]
fn a_comment_never_takes_the_next_line() {
    let ask = |line_end| {
        let sql = format!("SELECT count(*) FROM udp -- none{line_end}WHERE dst_port = 80");
        crate::run(b"1 7 9 4000 53\n", &sql, &[])
    };
    ask("\r\n").gives("0", "CRLF");
    ask("\r").says(2, "carriage return");
}
