-- Hosts that 500 sources send to in ten seconds, as in a distributed flood.
-- Set the threshold above what your busiest server sees. Sources are counted in fixed memory:
-- exactly up to 512, and then with a standard error of 1.6%.
SELECT window_start, dst AS victim, approx_count_distinct(src) AS sources, count(*) AS packets, sum(len) AS bytes
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND)
GROUP BY window_start, dst
HAVING sources >= 500
