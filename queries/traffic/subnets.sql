-- The twenty busiest pairs of subnets (/24, or /64 for IPv6), by the minute.
-- Under overload, senders is a lower bound.
SELECT window_start,
    prefix(src, CASE ip_version WHEN 4 THEN 24 ELSE 64 END) AS src_net,
    prefix(dst, CASE ip_version WHEN 4 THEN 24 ELSE 64 END) AS dst_net,
    count(DISTINCT src) AS senders, estimate(count(*)) AS packets, estimate(sum(len)) AS bytes
FROM TUMBLE(packets, ts, INTERVAL '1' MINUTE)
WHERE ip_version IS NOT NULL
GROUP BY window_start, src_net, dst_net
ORDER BY bytes DESC, sum(len) DESC, src_net, dst_net
LIMIT 20
