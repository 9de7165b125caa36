-- Clients that make 10 short SSH connections to one server in a minute.
-- Logins are encrypted, so a guess is known by its size: some data, but under 10,000 bytes.
WITH guesses AS (
    SELECT window_start, src, dst, sum(payload_len) AS sent
    FROM TUMBLE(tcp, ts, INTERVAL '1' MINUTE)
    WHERE dst_port = 22
    GROUP BY window_start, src, src_port, dst
    HAVING count(*) FILTER (WHERE syn) > 0 AND sent > 0 AND sent < 10000 AND complete() IS NOT FALSE
)
SELECT window_start, src AS client, dst AS server,
    coalesce(estimate(count(*)), count(*)) AS connections,
    coalesce(estimate(sum(sent)), sum(sent)) AS bytes
FROM guesses
GROUP BY window_start, src, dst
HAVING greatest(estimate(count(*)) - margin(count(*)), count(*)) >= 10
