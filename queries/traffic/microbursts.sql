-- Seconds whose busiest millisecond runs at 100 Mbit/s or more, and ten times their mean.
WITH milliseconds AS (
    SELECT window_start, estimate(sum(len)) AS bytes, margin(sum(len)) AS doubt
    FROM TUMBLE(packets, ts, INTERVAL '1 millisecond')
    GROUP BY window_start
)
SELECT window_start, max(bytes) * 8 / 1000.0 AS peak_mbps, estimate(sum(bytes)) * 8 / 1000000.0 AS mean_mbps
FROM TUMBLE(milliseconds, window_start, INTERVAL '1' SECOND)
GROUP BY window_start
HAVING max(bytes - doubt) * 8 / 1000.0 >= greatest(100, 10 * mean_mbps)
