//! A query that fails ends alone. The search goes on for as long as another query runs.

use crate::assert_has;
use crate::server::{Server, links};

/// Overflows at a depth of 2.
const OVERFLOW: &str = "SELECT depth FROM pages WHERE depth * 4611686018427387904 >= 0";

/// Fails at the first page.
const BAD_CAST: &str = "SELECT CAST(url AS BIGINT) AS n FROM pages";

/// An endless chain of pages, each of which links to the next.
fn chain() -> Server {
    Server::new(|path| links([format!("{path}x")]))
}

#[test]
fn the_other_queries_give_all_their_rows() {
    let folder = tempfile::tempdir().unwrap();
    let count = "SELECT count(*) AS n FROM pages";
    let output = folder.path().to_str().unwrap();
    let ran = chain().forage(&[
        "--budget", "6", "-e", OVERFLOW, "-e", count, "-e", BAD_CAST, "-o", output,
    ]);
    assert_eq!(ran.status, 1);
    assert_has(&ran.stderr, "error: query q1: arithmetic overflowed");
    assert_has(&ran.stderr, "error: query q3: 'http://");
    assert_eq!(ran.stderr.matches("error: ").count(), 2, "{}", ran.stderr);

    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("q1.csv"), "depth\n0\n1\n");
    assert_eq!(read("q2.csv"), "n\n6\n");
    assert_eq!(read("q3.csv"), "n\n");
}

#[test]
fn the_search_ends_when_every_query_has_failed() {
    let server = chain();
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().to_str().unwrap();
    let ran = server.forage(&[
        "-e", OVERFLOW, "-e", BAD_CAST, "--format", "parquet", "-o", output,
    ]);
    assert_eq!(ran.status, 1);
    assert_eq!(server.paths(), ["/robots.txt", "/", "/x", "/xx"]);
    for name in ["q1.parquet", "q2.parquet"] {
        // A Parquet file starts with these bytes, and ends with them too once it has its footer.
        let bytes = std::fs::read(folder.path().join(name)).unwrap();
        assert!(bytes.len() > 4 && bytes.ends_with(b"PAR1"), "{name}");
    }
}
