//! Each field of a stored version 1 report is still written, with the same type.

use serde_json::Value;

fn assert_covers(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, then)| {
                assert_covers(&now[name], then, &format!("{path}.{name}"))
            });
        }
        (Value::Array(_), Value::Array(_)) => {
            assert_covers(&now[0], &then[0], &format!("{path}[0]"))
        }
        (Value::Number(now), Value::Number(then)) => {
            assert_eq!(now.is_f64(), then.is_f64(), "{path}")
        }
        (Value::String(_), Value::String(_)) => {}
        _ => panic!("{path} was {then}, and is now {now}"),
    }
}

#[test]
fn the_report_keeps_the_fields_of_version_1() {
    let (now, _) = crate::common::report(
        &["run", "-r", "data/sample.pcap", "-q", "standard/traffic"],
        b"",
    );
    let then: Value = serde_json::from_str(include_str!("report-v1.json")).unwrap();
    assert_covers(&now, &then, "report");
    for pointer in [
        "/version",
        "/packets/read",
        "/queries/0/name",
        "/queries/0/rows",
        "/queries/0/processed",
    ] {
        assert_eq!(now.pointer(pointer), then.pointer(pointer), "{pointer}");
    }
}
