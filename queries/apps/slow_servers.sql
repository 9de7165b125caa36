-- HTTP servers that take a second or more to answer some request, by the minute.
-- The wait runs from the request's first byte to the response's, so it includes one round trip and any upload.
SELECT window_start, server, server_port, host,
    coalesce(estimate(count(*)), count(*)) AS requests,
    coalesce(estimate(count(*) FILTER (WHERE wait >= INTERVAL '1' SECOND)),
        count(*) FILTER (WHERE wait >= INTERVAL '1' SECOND)) AS slow,
    avg(wait) AS mean, max(wait) AS slowest
FROM TUMBLE(http, ts, INTERVAL '1' MINUTE)
GROUP BY window_start, server, server_port, host
HAVING slowest >= INTERVAL '1' SECOND
ORDER BY slowest DESC, server, server_port, host
