//! Matrices as spreadsheets save them, and the messages for bad matrices and plans.

use serde_json::json;

use crate::{MATRIX, answer, assert_has, place, plan};

#[test]
fn a_saved_matrix_reads_like_a_clean_one() {
    // Central pays for the one cell that differs from its mirror image.
    let costs = |matrix: &[u8]| {
        ["auto", "central"].map(|name| answer(matrix, &plan(), &["--algorithm", name]))
    };
    let clean = costs(MATRIX.as_bytes());
    assert_eq!([&clean[0]["cost"], &clean[1]["cost"]], [50.5, 9602.0]);
    let saved = [
        "\u{feff}0,10.5,30\r\n10.5,0,20\r\n1200.25,20,0",
        "sep=;\n0;10,5;30\n10,5;0;20\n1.200,25;20;0\n",
        "\"0\",\"10,5\",\"30\"\n\"10,5\",\"0\",\"20\"\n\"1200,25\",\"20\",\"0\"\n",
        "0,10.5,30\n10.5,0,20\n\"1,200.25\",20,0\n",
        "0\t10.5 ms\t30\t\n10.5\t0\t20\t\n1200.25\t20\t0\t\n",
        "   0  10.5 30\n10.5  0  20\n1.20025e3 20 0\n",
        "Round trips,,,\n,,,\n,oslo,rome,lima\noslo,0,10.5,30\n\nrome,10.5,0,20\nlima,1200.25,20,0\nIn ms,,,\n",
        "oslo,rome,lima\n0,10.5,30\n10.5,0,20\n1200.25,20,0\n",
        "10.0.0.1,0,10.5,30\n10.0.0.2,10.5,0,20\n10.0.0.3,1200.25,20,0\n",
        ",0,1,2\n0,0,10.5,30\n1,10.5,0,20\n2,1200.25,20,0\n",
        "1,2,3\n0,10.5,30\n10.5,0,20\n1200.25,20,0\n",
        ",,0,10.5,30\n,,10.5,0,20\n,,1200.25,20,0\n",
    ];
    for matrix in saved {
        assert_eq!(costs(matrix.as_bytes()), clean, "{matrix}");
    }
    let utf16 = Vec::from_iter(
        format!("\u{feff}{MATRIX}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    assert_eq!(costs(&utf16), clean);
}

#[test]
fn a_bad_matrix_is_named() {
    let cases = [
        ("", "no number"),
        ("0,1,2\n\n1,0\n2,1,0\n", "ragged: line 3 has 2"),
        ("0,5,2\n5,0,1\n", "not square"),
        (
            "0,1,2\n1,0,-4\n2,1,0\n",
            "line 2: the latency to host 2 is negative",
        ),
        (
            "0,,2\n1,0,1\n2,1,0\n",
            "line 1: the latency to host 1 is empty",
        ),
        (
            "0,1,2\n1,0,1\nNaN,1,0\n",
            "line 3: the latency to host 0 is \"NaN\"",
        ),
        ("0;1,200;2\n1;0;1\n2;1;0\n", "decimals or thousands"),
        (",b,a,c\na,0,1,2\nb,1,0,1\nc,2,1,0\n", "another order"),
        (&"0\n".repeat(3_000), "limit of 2000 hosts"),
    ];
    for (matrix, message) in cases {
        let ran = place(matrix, &plan(), &[]);
        assert_has(&ran.stderr, message);
        assert_has(&ran.stderr, "rtt.csv");
        assert_eq!((ran.status, ran.stdout.as_str()), (1, ""));
    }
}

#[test]
fn a_bad_plan_is_named() {
    let cases = [
        (
            "/operators/1/inputs",
            json!(["tap", "count"]),
            r#"cycle: "count" reads "filter" reads "count""#,
        ),
        (
            "/operators/1/inputs",
            json!(["tab"]),
            r#""filter" reads "tab", which is no source"#,
        ),
        ("/operators/1/inputs", json!([]), r#""filter" has no input"#),
        ("/operators/0/name", json!("tap"), r#""tap" is used twice"#),
        ("/operators/0/ratio", json!(-1), r#"ratio of "count" is -1"#),
        (
            "/operators/0/ratio",
            json!(1e308),
            r#"overflows at operator "count""#,
        ),
        ("/operators", json!([]), "no operator"),
        (
            "/sources/0/host",
            json!(3),
            r#""tap" is on host 3, but the matrix has only hosts 0 to 2"#,
        ),
        ("/sink", json!(9), "the sink is on host 9"),
        ("/sink", json!("oslo"), "expected a host's number at line 1"),
    ];
    for (path, value, message) in cases {
        let mut plan = plan();
        *plan.pointer_mut(path).unwrap() = value;
        let ran = place(MATRIX, &plan, &[]);
        assert_has(&ran.stderr, message);
        assert_eq!(ran.status, 1);
    }
}

#[test]
fn flags_that_the_plan_cannot_meet_are_refused() {
    let mut plan = plan();
    (plan["sources"][0]["host"], plan["operators"][0]["ratio"]) = (json!(0), json!(2));
    let cases: [(&str, &[&str], &str); 4] = [
        (
            "0\n",
            &["--capacity", "1"],
            "a capacity of 1 can't be met: 2 operators on 1 hosts need at least 2",
        ),
        (
            MATRIX,
            &["--capacity", "1", "--algorithm", "central"],
            "central puts all 2 operators on one host",
        ),
        (
            MATRIX,
            &["--capacity", "1", "--algorithm", "exact"],
            "exceeds the capacity of 1",
        ),
        (MATRIX, &["--evaluations", "1G"], "from 1 to 10000000"),
    ];
    for (matrix, flags, message) in cases {
        let ran = place(matrix, &plan, flags);
        assert_has(&ran.stderr, message);
        assert_eq!(ran.status, 2);
    }
}
