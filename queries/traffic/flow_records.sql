-- One record for each one-way flow, written once it has been idle for 15 seconds.
-- There is no active timeout: a flow that never pauses comes out when the run ends.
SELECT min(ts) AS first_seen, max(ts) - min(ts) AS duration, proto, src, src_port, dst, dst_port,
    count(*) AS packets, sum(len) AS bytes, bit_or(tcp_flags) AS flags
FROM SESSION(packets, ts, INTERVAL '15' SECOND)
WHERE src IS NOT NULL
GROUP BY window_start, proto, src, src_port, dst, dst_port
HAVING complete() IS NOT FALSE
