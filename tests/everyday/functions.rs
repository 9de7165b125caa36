//! The functions, at the edges that tests/duckdb_compare.py seldom reaches or that DuckDB doesn't have.

use crate::{check_queries, check_values, run, sample};

#[test]
fn strings_count_characters_and_bytes_count_bytes() {
    check_values(
        &[],
        &[
            (
                "left('éab', 2), right('éab', -1), position('b' IN 'éab'), split_part('éab', '', 1)",
                "éa,ab,3,é",
            ),
            (
                "left('éab'::BYTEA, 2), position('b' IN 'éab'::BYTEA), get_byte('é', 1), get_byte('a', 1)",
                "c3a9,4,169,",
            ),
            (
                "split_part('a.b.c', '.', -1), split_part('a', '.', 2) = '', replace('aXa', 'a', 'bb')",
                "c,true,bbXbb",
            ),
            (
                "trim('  a '), trim(LEADING 'x' FROM 'xax'), rtrim('axy', 'yx'), hex(255), hex('é')",
                "a,ax,a,FF,C3A9",
            ),
            (
                "concat('a', NULL, 1), 'a' || NULL, if(NULL, 1, 2), ifnull(NULL, 3)",
                "a1,,2,3",
            ),
            (
                "left('a', -9223372036854775808) = '', right('a', -9223372036854775808) = ''",
                "true,true",
            ),
            (
                "power(2, 10), power(-1, 0.5), power(0, -1), log2(8), log10(0), exp(0)",
                "1024.0,,,3.0,,1.0",
            ),
            (
                r"regexp_replace('a1b22', '(\d+)', '<\1$>', 'g'), regexp_replace('é', 'x*', '.', 'g')",
                "a<1$>b<22$>,.é.",
            ),
            (
                "'abc' ~ 'b', 'abc' !~* 'B', regexp_extract('abc', 'x') = '', regexp_matches('A', 'a', 'i')",
                "true,false,true,true",
            ),
        ],
    );
    check_queries(&[(
        r"SELECT regexp_extract(payload, 'Host: (.*)\r', 1) FROM tcp WHERE payload ~ '^GET.*Host'",
        "WWW.Example.com.",
    )]);
}

#[test]
fn a_pattern_that_backtracking_would_never_finish_is_answered() {
    let sql = format!(
        "SELECT '{}!' ~ '^(a+)+$' FROM packets LIMIT 1",
        "a".repeat(20_000)
    );
    run(&sample(), &sql, &[]).gives("false", "nested repeats");
    run(
        &sample(),
        r"SELECT dns_name ~ '(\w{900}){900}' FROM udp",
        &[],
    )
    .says(2, "compiles to more than");
}

#[test]
fn a_string_that_grows_past_the_limit_fails_its_query() {
    let long = "a".repeat(20_000);
    let sql = format!("SELECT length(replace('{long}' || len, 'a', '{long}')) AS n FROM packets");
    run(&sample(), &sql, &[]).says(1, "limit of 256 MiB");
}

#[test]
fn aggregates_pick_join_and_interpolate() {
    check_queries(&[
        (
            "SELECT median(frame), quantile_cont(frame, 0.25), percentile_cont(0.1) WITHIN GROUP (ORDER BY frame DESC) FROM packets",
            "6.0,3.5,10.0",
        ),
        (
            "SELECT median(ts), median(ts - ts), median(vlan) FROM udp WHERE port = 53",
            "2024-01-01T10:00:00.500Z,0,",
        ),
        (
            "SELECT arg_max(frame, dst_port), arg_min(frame, proto), any_value(tcp_flags), bool_and(ack), bool_or(syn) FROM packets",
            "11,3,2,false,true",
        ),
        (
            "SELECT string_agg(DISTINCT dst_port, '/'), string_agg(DISTINCT src, '|' ORDER BY src DESC) FROM udp",
            "53/4000/5001,2001:db8::1|192.0.2.53|10.0.0.1",
        ),
        (
            "SELECT string_agg(frame, '' ORDER BY dns_rcode NULLS FIRST, frame DESC) FROM udp",
            "1112",
        ),
    ]);
}

#[test]
fn over_looks_ahead_and_at_the_last_rows() {
    check_queries(&[
        ("SELECT lead(frame) OVER (ORDER BY proto), first_value(frame) OVER (ORDER BY frame DESC) FROM udp", "2,11 11,11 ,11"),
        ("SELECT sum(frame) FILTER (WHERE NOT syn) OVER w, first_value(frame) OVER w FROM tcp WHERE port = 80
            WINDOW w AS (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)", ",3 ,3 5,4 11,5 13,6"),
        ("SELECT median(frame) OVER (ORDER BY ts), string_agg(frame, '') OVER (ORDER BY frame DESC ROWS 1 PRECEDING) FROM udp", "1.0,21 1.5,112 2.0,11"),
    ]);
}

#[test]
fn exact_quantiles_and_joined_text_are_charged_to_the_pool() {
    let trace: String = (0..400_000)
        .map(|number| format!("1.{number:06} 7 9 4000 53\n"))
        .collect();
    for call in ["median(ts)", "string_agg(ts, ',')"] {
        let ran = run(
            trace.as_bytes(),
            &format!("SELECT {call} FROM udp"),
            &["--max-memory", "4MiB"],
        );
        ran.says(1, "--max-memory");
    }
    run(
        trace.as_bytes(),
        "SELECT median(dst_port) FROM udp",
        &["--max-memory", "4MiB"],
    )
    .gives("53.0", "one value");
}
