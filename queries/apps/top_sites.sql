-- The twenty sites that move the most bytes, by the minute.
-- A site is the name in a TLS or QUIC ClientHello, or an HTTP host. A connection counts in the minute of its last packet.
-- An idle connection ends after 5 minutes, so live rows come that much later. Under overload, clients is a lower bound.
SELECT window_start, server_name AS site,
    coalesce(estimate(sum(client_bytes + server_bytes)), sum(client_bytes + server_bytes)) AS bytes,
    coalesce(estimate(sum(server_bytes)), sum(server_bytes)) AS bytes_from_site,
    coalesce(estimate(count(*)), count(*)) AS connections,
    count(DISTINCT client) AS clients
FROM TUMBLE(connections, ts, INTERVAL '1' MINUTE)
WHERE server_name IS NOT NULL
GROUP BY window_start, site
ORDER BY bytes DESC, site
LIMIT 20
