-- Seconds whose busiest millisecond runs at 100 Mbit/s or more, and ten times their mean.
WITH milliseconds AS (
    SELECT window_start, estimate(sum(len)) * 8 AS bits
    FROM TUMBLE(packets, ts, INTERVAL '1 millisecond')
    GROUP BY window_start
)
SELECT window_start, max(bits) / 1000.0 AS peak_mbps, sum(bits) / 1000000.0 AS mean_mbps
FROM TUMBLE(milliseconds, window_start, INTERVAL '1' SECOND)
GROUP BY window_start
HAVING peak_mbps >= 100 AND peak_mbps >= 10 * mean_mbps
