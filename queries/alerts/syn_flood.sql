-- Services left with 200 unfinished handshakes in ten seconds, and at least half of all attempts.
-- Under overload, sources is a lower bound. It does not ask for complete(), since a flood often makes the kernel drop.
WITH attempts AS (
    SELECT window_start, dst, dst_port, src, count(*) FILTER (WHERE ack AND NOT syn) > 0 AS finished
    FROM TUMBLE(tcp, ts, INTERVAL '10' SECOND)
    WHERE NOT rst
    GROUP BY window_start, dst, dst_port, src, src_port
    HAVING count(*) FILTER (WHERE syn AND NOT ack) > 0
)
SELECT window_start, dst AS victim, dst_port AS port,
    coalesce(estimate(count(*)), count(*)) AS attempts,
    coalesce(estimate(count(*) FILTER (WHERE NOT finished)), count(*) FILTER (WHERE NOT finished)) AS unfinished,
    count(DISTINCT src) AS sources
FROM attempts
GROUP BY window_start, dst, dst_port
HAVING greatest(unfinished - margin(count(*) FILTER (WHERE NOT finished)), count(*) FILTER (WHERE NOT finished)) >= 200
    AND unfinished >= 0.5 * attempts
