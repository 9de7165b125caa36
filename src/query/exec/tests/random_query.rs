//! Random queries over `traffic`'s stream. Each kind is a template, whose names in braces are filled in at random.

use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

/// Queries whose rows are each about one key, so that a row must be true or absent.
pub const ABOUT_ONE_KEY: &[&str] = &[
    "SELECT window_start, window_end, {key}, {plain}, {plain}
     FROM SESSION(events, ts, {gap}) WHERE {filter} GROUP BY window_start, window_end, {key}",
    "SELECT window_start, flow, {plain} FROM {windows} WHERE {filter} GROUP BY 1, 2",
    "SELECT window_start, {key}, {plain} FROM {windows} GROUP BY 1, 2
     HAVING count(*) FILTER (WHERE {filter}) < 2",
    "SELECT window_start, {key}, {plain} FROM {windows} GROUP BY 1, 2 HAVING complete()",
    "SELECT a.ts, a.{key}, b.ts FROM (SELECT * FROM events WHERE step = 0) a
     {interval_join} (SELECT * FROM events WHERE step > 0 AND {filter}) b
     ON a.{key} = b.{key} AND b.ts BETWEEN a.ts AND a.ts + {gap}",
    "SELECT a.ts, a.flow, b.ts FROM (SELECT * FROM {tumble} WHERE step = 0) a
     {join} (SELECT * FROM {tumble} WHERE step = 2 AND {filter}) b
     ON a.window_start = b.window_start AND a.flow = b.flow",
    "SELECT ts, {key}, lag(size, {rows}) OVER (PARTITION BY {key} ORDER BY ts) FROM events WHERE {filter}",
    "SELECT ts, {key}, sum(size) OVER (PARTITION BY {key} ORDER BY ts) FROM events WHERE {filter}",
    "SELECT ts, {key}, rank() OVER (PARTITION BY window_start, {key} ORDER BY size) FROM {tumble} WHERE {filter}",
    "SELECT window_start, host, max(n) FROM (
       SELECT window_start, host, peer, count(*) AS n FROM {windows} WHERE {filter} GROUP BY 1, 2, 3
     ) GROUP BY 1, 2 HAVING min(n) = 1",
    "SELECT window_start, {key}, estimate({total}) FROM {windows} GROUP BY 1, 2
     HAVING count(*) FILTER (WHERE step = 0) = 0",
    "SELECT window_start, {key} FROM {windows} GROUP BY 1, 2 HAVING {not_a_lower_bound}",
    "SELECT window_start, host FROM (
       SELECT window_start, host, count(*) FILTER (WHERE step = 0) - count(*) FILTER (WHERE step = 1) AS excess
       FROM {windows} GROUP BY 1, 2
     ) WHERE excess >= 1",
    "SELECT a.window_start, a.{key}, a.n FROM (
       SELECT window_start, {key}, estimate(count(*)) AS n FROM {tumble} GROUP BY 1, 2
     ) a LEFT JOIN (
       SELECT window_start, {key}, count(*) AS n FROM {tumble} WHERE step = 1 GROUP BY 1, 2
     ) b ON a.window_start = b.window_start AND a.{key} = b.{key} WHERE b.n IS NULL",
    "SELECT host FROM (
       SELECT host, count(*) AS n FROM SESSION(events, ts, {gap}) GROUP BY window_start, host
     ) GROUP BY host HAVING count(*) FILTER (WHERE n > 8) = 0",
];

/// Queries that a sample would give untrue rows, and that have no key to sample by.
pub const WITH_NO_KEY: &[&str] = &[
    "SELECT ts, ts - lag(ts, {rows}) OVER (ORDER BY ts) FROM events WHERE {filter}",
    "SELECT ts, lag(size) OVER (PARTITION BY host ORDER BY ts), lag(size) OVER (PARTITION BY peer ORDER BY ts)
     FROM events",
    "SELECT window_start, {plain} FROM {windows} GROUP BY 1 HAVING count(*) < 100000",
    "SELECT window_start, count(*) FROM SESSION(events, ts, INTERVAL '0.005' SECOND) GROUP BY 1",
    "SELECT a.ts, b.ts FROM (SELECT * FROM events WHERE step = 0) a LEFT JOIN (SELECT * FROM events WHERE step = 1) b
     ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '0.005' SECOND",
];

/// Queries that give a window, a group, an estimate and its margin.
pub const ESTIMATES: &[&str] = &[
    "SELECT window_start, {group}, estimate({total}), margin({total}) FROM {windows} WHERE {filter} GROUP BY 1, 2",
    "SELECT 0, {group}, estimate({total}), margin({total}) FROM events WHERE {filter} GROUP BY 2",
    "SELECT window_start, {group}, estimate({distinct}), margin({distinct})
     FROM {windows} WHERE {filter} GROUP BY 1, 2",
    // The distinct count chooses the sample, and the total is estimated from that.
    "SELECT window_start, {group}, estimate({total}), margin({total}) FROM {windows} GROUP BY 1, 2
     HAVING estimate(count(DISTINCT peer)) > 0",
    // The same, where most packets have one value or none.
    "SELECT window_start, {group}, estimate({total}), margin({total}) FROM {windows} GROUP BY 1, 2
     HAVING estimate(count(DISTINCT CASE WHEN step > 10 THEN peer WHEN step > 1 THEN 0 END)) >= 0",
    // Groups so small that the sample often misses all that they count.
    "SELECT window_start, host % 20, estimate(count(*) FILTER (WHERE step = 3)), margin(count(*) FILTER (WHERE step = 3))
     FROM {tumble} GROUP BY 1, 2",
    // A total over whole groups.
    "SELECT window_start, {group}, estimate(count(*)), margin(count(*)) FROM (
       SELECT window_start, host, flow FROM {windows} GROUP BY 1, 2, 3 HAVING count(*) FILTER (WHERE step = 2) = 0
     ) GROUP BY 1, 2",
    // A total of totals.
    "SELECT window_start, {group}, estimate(sum(n)), margin(sum(n)) FROM (
       SELECT window_start, host, {total} AS n FROM {tumble} GROUP BY 1, 2
     ) GROUP BY 1, 2",
    "SELECT window_start, {group}, estimate(sum(n)), margin(sum(n)) FROM (
       SELECT window_start, host, estimate({total}) AS n FROM {tumble} GROUP BY 1, 2
     ) GROUP BY 1, 2",
    // A total of the totals that are small.
    "SELECT window_start, 0, estimate(sum(n) FILTER (WHERE n < 3)), margin(sum(n) FILTER (WHERE n < 3)) FROM (
       SELECT window_start, peer, count(*) AS n FROM {tumble} GROUP BY 1, 2
     ) GROUP BY 1",
    // A total over joined rows.
    "SELECT window_start, {group}, estimate({total}), margin({total}) FROM TUMBLE((
       SELECT a.ts, a.host, b.size, b.step FROM (SELECT * FROM events WHERE step = 0) a
       JOIN events b ON a.flow = b.flow AND b.ts BETWEEN a.ts AND a.ts + {gap}
     ), ts, INTERVAL '2' SECOND) GROUP BY 1, 2",
];

/// What each name can stand for. A name has one value throughout a query.
const CHOICES: &[(&str, &[&str])] = &[
    (
        "{windows}",
        &[
            "{tumble}",
            "HOP(events, ts, INTERVAL '1' SECOND, INTERVAL '2' SECOND)",
        ],
    ),
    (
        "{tumble}",
        &[
            "TUMBLE(events, ts, INTERVAL '1' SECOND)",
            "TUMBLE(events, ts, INTERVAL '2' SECOND)",
        ],
    ),
    (
        "{gap}",
        &["INTERVAL '0.15' SECOND", "INTERVAL '0.6' SECOND"],
    ),
    ("{key}", &["flow", "host", "peer"]),
    ("{group}", &["host % 2", "host < 50"]),
    ("{join}", &["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]),
    ("{interval_join}", &["JOIN", "LEFT JOIN"]),
    (
        "{not_a_lower_bound}",
        &[
            "min(size) > 700",
            "avg(size) > 900",
            "sum(size - 800) > 0",
            "count(*) * -1 > -3",
        ],
    ),
    ("{rows}", &["1", "3"]),
    (
        "{filter}",
        &["true", "size > 400", "step % 3 <> 1", "peer % 4 > 0"],
    ),
    (
        "{plain}",
        &[
            "count(*)",
            "sum(size)",
            "min(size)",
            "count(DISTINCT step)",
            "avg(size) FILTER (WHERE step > 0)",
        ],
    ),
    (
        "{total}",
        &[
            "count(*)",
            "sum(size)",
            "sum(size * 0.5)",
            "count(*) FILTER (WHERE size < 1000)",
            "sum(size) FILTER (WHERE step < 3)",
        ],
    ),
    (
        "{distinct}",
        &[
            "count(DISTINCT peer)",
            "count(DISTINCT flow)",
            "count(DISTINCT size) FILTER (WHERE step > 0)",
            "approx_count_distinct(peer)",
        ],
    ),
];

pub fn fill_in(template: &str, rng: &mut Xoshiro256PlusPlus) -> String {
    let mut sql = template.to_string();
    for (name, choices) in CHOICES {
        sql = sql.replace(name, choices.choose(rng).unwrap());
    }
    sql
}
