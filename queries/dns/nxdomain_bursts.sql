-- Clients that are told "no such name" 20 times in ten seconds, and in half of their responses.
-- Malware that tries generated names looks like this, and so does a wrong search domain.
-- Under overload, names is a lower bound.
SELECT window_start, dst AS client,
    coalesce(estimate(count(*)), count(*)) AS responses,
    coalesce(estimate(count(*) FILTER (WHERE dns_rcode = 3)), count(*) FILTER (WHERE dns_rcode = 3)) AS nxdomains,
    count(DISTINCT dns_name) FILTER (WHERE dns_rcode = 3) AS names,
    min(dns_name) FILTER (WHERE dns_rcode = 3) AS example
FROM TUMBLE(udp, ts, INTERVAL '10' SECOND)
WHERE src_port = 53 AND dns_response
GROUP BY window_start, dst
HAVING greatest(nxdomains - margin(count(*) FILTER (WHERE dns_rcode = 3)), count(*) FILTER (WHERE dns_rcode = 3)) >= 20
    AND nxdomains >= 0.5 * responses
