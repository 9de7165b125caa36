-- Packets and bytes each way between each pair of hosts, by the minute.
-- Host a is the one with the lower address.
SELECT window_start, least(src, dst) AS a, greatest(src, dst) AS b,
    estimate(count(*) FILTER (WHERE src <= dst)) AS packets_a_to_b,
    estimate(count(*) FILTER (WHERE src > dst)) AS packets_b_to_a,
    estimate(sum(CASE WHEN src <= dst THEN len ELSE 0 END)) AS bytes_a_to_b,
    estimate(sum(CASE WHEN src > dst THEN len ELSE 0 END)) AS bytes_b_to_a,
    estimate(sum(len)) AS bytes
FROM TUMBLE(packets, ts, INTERVAL '1' MINUTE)
WHERE src IS NOT NULL
GROUP BY window_start, a, b
ORDER BY bytes DESC, a, b
