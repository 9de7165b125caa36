-- Each DNS server's response time and unanswered requests, by the minute.
-- A lookup runs from its first request to its first response, and is given up after 5 quiet seconds.
-- It counts in the minute in which those 5 seconds end.
SELECT window_start, server, estimate(count(*)) AS lookups,
    estimate(count(*)) - estimate(count(rcode)) AS unanswered,
    min(wait) AS fastest, avg(wait) AS mean, max(wait) AS slowest
FROM TUMBLE(dns, expires, INTERVAL '1' MINUTE)
WHERE server_port = 53 OR client_port = 53
GROUP BY window_start, server
