-- The twenty busiest protocols and ports, with their share of each minute's bytes.
-- The lower of the two ports stands for the service. Frames that are not IP have no protocol.
WITH services AS (
    SELECT window_start, proto, least(src_port, dst_port) AS port,
        estimate(count(*)) AS packets, estimate(sum(len)) AS bytes, sum(len) AS seen_bytes
    FROM TUMBLE(packets, ts, INTERVAL '1' MINUTE)
    GROUP BY window_start, proto, port
)
SELECT window_start, proto, port, packets, bytes,
    round(100.0 * bytes / sum(bytes) OVER (PARTITION BY window_start), 1) AS percent
FROM services
ORDER BY bytes DESC, seen_bytes DESC, proto, port
LIMIT 20
