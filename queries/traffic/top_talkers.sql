-- The ten hosts that send the most bytes, every ten seconds.
SELECT window_start, src, estimate(count(*)) AS packets, estimate(sum(len)) AS bytes,
    estimate(sum(len)) * 8 / 10 AS bits_per_second
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND)
WHERE src IS NOT NULL
GROUP BY window_start, src
ORDER BY bytes DESC, sum(len) DESC, src
LIMIT 10
