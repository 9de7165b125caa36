-- Each DNS server's response time and unanswered requests, by the minute.
-- A lookup runs from its first request to its first response, and is given up after 5 quiet seconds.
-- It counts in the minute in which those 5 seconds end.
WITH lookups AS (
    SELECT window_end, first(dst) AS server, min(ts) FILTER (WHERE dns_response) - min(ts) AS wait
    FROM SESSION(udp, ts, INTERVAL '5' SECOND)
    WHERE (dst_port = 53 OR src_port = 53) AND dns_id IS NOT NULL
    GROUP BY window_end, flow_id, dns_id
    HAVING NOT first(dns_response) AND complete()
)
SELECT window_start, server, estimate(count(*)) AS lookups,
    estimate(count(*)) - estimate(count(wait)) AS unanswered,
    min(wait) AS fastest, avg(wait) AS mean, max(wait) AS slowest
FROM TUMBLE(lookups, window_end, INTERVAL '1' MINUTE)
GROUP BY window_start, server
