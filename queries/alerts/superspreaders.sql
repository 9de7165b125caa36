-- Hosts that approach 100 others in ten seconds, as worms and sweeps do.
-- Only openings count, so a busy server's replies don't. Under overload, ports is a lower bound.
SELECT window_start, src,
    greatest(estimate(count(DISTINCT dst)), count(DISTINCT dst)) AS peers,
    count(DISTINCT dst_port) AS ports
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND)
WHERE (syn AND NOT ack)
    OR (proto = 17 AND dst_port <= src_port)  -- UDP towards the lower port
    OR (proto = 1 AND icmp_type = 8)          -- ping
    OR (proto = 58 AND icmp_type = 128)       -- ping over IPv6
GROUP BY window_start, src
HAVING greatest(estimate(count(DISTINCT dst)) - margin(count(DISTINCT dst)), count(DISTINCT dst)) >= 100
