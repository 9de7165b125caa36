-- One-way TCP flows that send the same data again, every ten seconds.
-- The heuristic: a data segment is a repeat if another in the window starts at the same sequence number.
-- It misses a repeat whose original is in the window before, or was lost ahead of the capture point,
-- and it counts packets that a mirror port delivers twice. Segments of one byte are taken for keep-alives.
SELECT window_start, src, src_port, dst, dst_port, count(*) AS segments,
    count(*) - count(DISTINCT tcp_seq) AS repeats,
    round(100.0 * (count(*) - count(DISTINCT tcp_seq)) / count(*), 1) AS percent
FROM TUMBLE(tcp, ts, INTERVAL '10' SECOND)
WHERE payload_len > 1 AND tcp_seq IS NOT NULL
GROUP BY window_start, src, src_port, dst, dst_port
HAVING repeats >= 1 AND complete()
ORDER BY repeats DESC, src, src_port, dst, dst_port
