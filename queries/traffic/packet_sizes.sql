-- Percentiles of packet size on the wire, every ten seconds.
-- They are exact up to 2,047 bytes, and within 0.1% above that. Under overload they are those of the sample.
SELECT window_start, estimate(count(*)) AS packets, min(len) AS smallest,
    approx_percentile(len, 0.5) AS p50,
    approx_percentile(len, 0.9) AS p90,
    approx_percentile(len, 0.99) AS p99,
    max(len) AS largest
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND)
GROUP BY window_start
