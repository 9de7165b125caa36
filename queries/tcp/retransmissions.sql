-- One-way TCP flows that send the same data again, every ten seconds.
-- Repeats are what Wireshark calls retransmissions, of a SYN or a FIN too. Segments that were only overtaken are not.
-- Segments are the repeats, and all others of over one byte. Use --dedup if a mirror port delivers packets twice.
SELECT window_start, src, src_port, dst, dst_port, count(*) AS segments,
    count(*) FILTER (WHERE retransmitted) AS repeats,
    round(100.0 * count(*) FILTER (WHERE retransmitted) / count(*), 1) AS percent
FROM TUMBLE(tcp, ts, INTERVAL '10' SECOND)
WHERE payload_len > 1 OR retransmitted
GROUP BY window_start, src, src_port, dst, dst_port
HAVING repeats >= 1 AND complete() IS NOT FALSE
ORDER BY repeats DESC, src, src_port, dst, dst_port
