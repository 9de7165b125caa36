-- Queries whose meaning differs between weirq and Flink unless the export takes care.

CREATE VIEW arithmetic AS
SELECT ts, -payload_len / 7 AS quotient, -payload_len % 7 AS remainder, 100 / (src_port % 3) AS by_zero,
    payload_len / 8.0 AS fraction, 1.5 / (src_port % 2) AS float_by_zero, round(payload_len / 16.0, 2) AS rounded,
    round(payload_len, -1) AS tens, CAST(payload_len / 2.0 AS BIGINT) AS even, sqrt(payload_len - 500) AS root,
    ln(payload_len) AS log, floor(-payload_len / 3.0) AS below, abs(500 - payload_len) AS away,
    src_port * 1000000 * 1000000 AS large, tcp_flags & 18 AS flags, -src_port & 255 AS low, src_port | 5 AS ored,
    src_port ^ 1030 AS xored, -src_port >> 3 AS halved, src_port << 20 AS doubled, epoch_ns(ts) AS ns
FROM packets WHERE src_port % 20 < 3;

CREATE VIEW nulls AS
SELECT least(len, payload_len, NULL) AS least, greatest(ttl, 70) AS greatest, coalesce(len, -1) AS len,
    nullif(proto, 6) AS proto, CASE WHEN syn THEN 'a' WHEN ack THEN 'it''s é;' END AS label,
    CASE WHEN len > 100 THEN 1.5 ELSE 2.5 END AS weight, ttl IN (64, 128) AS usual, len IS DISTINCT FROM 60 AS other,
    NOT syn OR fin AS either, CAST(syn AS BIGINT) AS bit, CAST(ack AS TEXT) AS word, NULL AS nothing
FROM packets WHERE src_port % 20 = 3;

CREATE VIEW texts AS
SELECT upper(src_mac) || '/' || CAST(src AS TEXT) AS "a `name`", substring(dst_mac, 0, 5) AS head,
    length(src_mac) AS length, src_mac LIKE '0_:%1' AS matches, contains(dst_mac, '0:0') AS holds,
    domain(CAST(src AS TEXT), 2) AS labels, substring(payload, 2, 3) AS bytes, length(payload) AS captured,
    contains(payload, 'a') AS has_a, src <<= '10.0.0.0/26' AS near, src < dst AS rising, src = 9 AS nine, least(src, dst) AS low
FROM packets WHERE src_port % 20 < 2;

CREATE VIEW whole AS
SELECT count(*) AS n, count(len) AS framed, count(DISTINCT src, dst) AS pairs, min(src) AS lowest, max(src) AS highest,
    sum(len) FILTER (WHERE proto = 17) AS udp, avg(payload_len) AS mean, stddev(payload_len) AS spread,
    max(ts) - min(ts) AS span, first(len) AS first_len, last(src) AS last_src, last(syn) AS last_syn
FROM packets;

CREATE VIEW nothing AS SELECT count(*) AS n, sum(len) AS bytes FROM tcp WHERE len > 100000;

CREATE VIEW tied AS
SELECT window_start, src, count(*) AS n FROM TUMBLE(packets, ts, INTERVAL '1500 milliseconds')
GROUP BY window_start, src ORDER BY n LIMIT 3 OFFSET 1;

CREATE VIEW largest AS SELECT ts, src, len FROM packets ORDER BY len DESC LIMIT 12;

CREATE VIEW opening AS SELECT ts, dst FROM udp LIMIT 5;

CREATE VIEW nested AS
WITH s AS (SELECT window_start, count(*) AS n FROM HOP(tcp, ts, INTERVAL '1' SECOND, INTERVAL '3' SECOND) GROUP BY window_start)
SELECT window_end, max(n) AS peak, kept() AS kept FROM TUMBLE(s, window_start, INTERVAL '10' SECOND) GROUP BY window_end;

CREATE VIEW offsets AS
SELECT window_start, proto, avg(ts - window_start) AS mean, count(*) AS n, sum(count(*)) OVER (PARTITION BY window_start) AS total
FROM TUMBLE(packets, ts, INTERVAL '7' SECOND) GROUP BY window_start, proto;

CREATE VIEW biggest_of_each AS
SELECT window_start, proto, ts, row_number() OVER (PARTITION BY window_start, proto ORDER BY payload_len DESC NULLS LAST) AS place
FROM HOP(packets, ts, INTERVAL '10' SECOND, INTERVAL '20' SECOND) QUALIFY place <= 2;

CREATE VIEW either_protocol AS
WITH t AS (SELECT window_start, src, count(*) AS n FROM TUMBLE(tcp, ts, INTERVAL '10' SECOND) GROUP BY window_start, src),
    u AS (SELECT window_start, src, count(*) AS n FROM TUMBLE(udp, ts, INTERVAL '10' SECOND) GROUP BY window_start, src)
SELECT window_start, src, t.n AS tcp, u.n AS udp FROM t FULL JOIN u USING (window_start, src);

CREATE VIEW growth AS
WITH s AS (SELECT window_start, window_end, src, count(*) AS n FROM TUMBLE(packets, ts, INTERVAL '10' SECOND) GROUP BY window_start, window_end, src)
SELECT a.window_start, a.src, a.n - b.n AS more FROM s a LEFT JOIN s b ON a.window_start = b.window_end AND a.src = b.src
ORDER BY more DESC NULLS LAST LIMIT 4;

CREATE VIEW followed AS
SELECT a.ts, a.src, b.ts - a.ts AS wait FROM udp a LEFT JOIN tcp b
ON a.src = b.src AND b.ts BETWEEN a.ts + INTERVAL '1 microsecond' AND a.ts + INTERVAL '20500 microseconds';

CREATE VIEW both_ends AS
WITH ends AS (SELECT ts, src AS host FROM tcp UNION ALL SELECT ts, dst FROM udp)
SELECT window_start, count(DISTINCT host) AS hosts FROM TUMBLE(ends, ts, INTERVAL '5' MINUTE) GROUP BY window_start;

CREATE VIEW shares AS
SELECT proto, 100.0 * count(*) / sum(count(*)) OVER () AS percent FROM packets GROUP BY proto;

CREATE VIEW above_mean AS
SELECT src, n FROM (SELECT src, count(*) AS n FROM tcp GROUP BY src) a
JOIN (SELECT count(*) / 50 AS least FROM tcp) b ON a.n > b.least;
