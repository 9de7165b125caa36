-- HTTP responses with a status of 400 or more, by host and status, each minute.
-- Under overload, clients is a lower bound.
SELECT window_start, server, host, status,
    coalesce(estimate(count(*)), count(*)) AS responses,
    count(DISTINCT client) AS clients, min(path) AS example
FROM TUMBLE(http, ts, INTERVAL '1' MINUTE)
WHERE status >= 400
GROUP BY window_start, server, host, status
ORDER BY responses DESC, server, host, status
