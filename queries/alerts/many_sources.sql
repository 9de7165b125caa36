-- Hosts that 500 sources send to in ten seconds, as in a distributed flood.
-- Set the threshold above what your busiest server sees. Sources are counted in fixed memory:
-- exactly up to 512, and then with a standard error of 1.6%.
SELECT window_start, dst AS victim,
    greatest(estimate(approx_count_distinct(src)), approx_count_distinct(src)) AS sources,
    coalesce(estimate(count(*)), count(*)) AS packets,
    coalesce(estimate(sum(len)), sum(len)) AS bytes
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND)
GROUP BY window_start, dst
HAVING greatest(estimate(approx_count_distinct(src)) - margin(approx_count_distinct(src)),
    approx_count_distinct(src)) >= 500
