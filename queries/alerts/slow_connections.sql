-- Web servers held by 50 connections that only trickle data, as in a Slowloris attack.
-- Within a minute such a connection sends data over 20 seconds or more, under 1,000 bytes in all.
-- It stays open, and the server sends no data back. Segments of one byte are taken for keep-alives.
-- Under overload, clients is a lower bound.
WITH slow AS (
    SELECT window_start, first(dst) AS server, first(dst_port) AS port, first(src) AS client, sum(payload_len) AS sent
    FROM TUMBLE(tcp, ts, INTERVAL '1' MINUTE)
    WHERE (dst_port IN (80, 443, 8080) OR src_port IN (80, 443, 8080)) AND (payload_len > 1 OR fin OR rst)
    GROUP BY window_start, flow_id
    HAVING max(ts) - min(ts) >= INTERVAL '20' SECOND AND sent < 1000
        AND count(*) FILTER (WHERE fin OR rst OR src_port IN (80, 443, 8080)) = 0 AND complete() IS NOT FALSE
)
SELECT window_start, server, port,
    coalesce(estimate(count(*)), count(*)) AS connections,
    count(DISTINCT client) AS clients,
    coalesce(estimate(sum(sent)), sum(sent)) AS bytes
FROM slow
GROUP BY window_start, server, port
HAVING greatest(estimate(count(*)) - margin(count(*)), count(*)) >= 50
