-- Servers that agree to SSL, TLS 1.0 or TLS 1.1, by the minute.
-- RFC 8996 retired these versions. The server may have chosen one because the client offered nothing newer.
-- Under overload, clients is a lower bound.
SELECT window_start, server, server_port, server_name, version,
    coalesce(estimate(count(*)), count(*)) AS handshakes,
    count(DISTINCT client) AS clients, min(client) AS example
FROM TUMBLE(tls, ts, INTERVAL '1' MINUTE)
WHERE version LIKE 'SSL%' OR version IN ('TLS 1.0', 'TLS 1.1')
GROUP BY window_start, server, server_port, server_name, version
