-- Hosts that probe 100 TCP ports of one target in a minute.
-- A probe has neither ACK nor RST, which covers SYN, FIN, null and Xmas scans.
SELECT window_start, src AS scanner, dst AS target,
    greatest(estimate(count(DISTINCT dst_port)), count(DISTINCT dst_port)) AS ports,
    min(dst_port) AS lowest, max(dst_port) AS highest
FROM TUMBLE(tcp, ts, INTERVAL '1' MINUTE)
WHERE NOT ack AND NOT rst
GROUP BY window_start, src, dst
HAVING greatest(estimate(count(DISTINCT dst_port)) - margin(count(DISTINCT dst_port)), count(DISTINCT dst_port)) >= 100
