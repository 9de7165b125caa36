-- Clients that ask one domain for 100 names in a minute, or for 5 names of 100 characters or more.
-- Data that is carried in DNS makes names long and never the same. Reverse lookups are left out.
-- A domain is a name's last two labels, so everything under co.uk counts as one.
-- A tunnel may put data in those too. So a client also has a row, with no domain, if it asks 5 domains for such long
-- names, or asks 20 domains that are themselves 32 characters or more. Under overload that row's counts are lower bounds.
SELECT window_start, src AS client, domain(dns_name, 2) AS domain,
    greatest(estimate(count(DISTINCT dns_name)), count(DISTINCT dns_name)) AS names,
    greatest(
        estimate(count(DISTINCT dns_name) FILTER (WHERE length(dns_name) >= 100)),
        count(DISTINCT dns_name) FILTER (WHERE length(dns_name) >= 100)
    ) AS long_names,
    max(length(dns_name)) AS longest
FROM TUMBLE(udp, ts, INTERVAL '1' MINUTE)
WHERE dst_port = 53 AND NOT dns_response AND dns_name NOT LIKE '%.arpa'
GROUP BY window_start, client, domain
HAVING greatest(estimate(count(DISTINCT dns_name)) - margin(count(DISTINCT dns_name)), count(DISTINCT dns_name)) >= 100
    OR greatest(
        estimate(count(DISTINCT dns_name) FILTER (WHERE length(dns_name) >= 100))
            - margin(count(DISTINCT dns_name) FILTER (WHERE length(dns_name) >= 100)),
        count(DISTINCT dns_name) FILTER (WHERE length(dns_name) >= 100)
    ) >= 5
UNION ALL
SELECT window_start, src, NULL, count(DISTINCT dns_name),
    count(DISTINCT dns_name) FILTER (WHERE length(dns_name) >= 100), max(length(dns_name))
FROM TUMBLE(udp, ts, INTERVAL '1' MINUTE)
WHERE dst_port = 53 AND NOT dns_response AND dns_name NOT LIKE '%.arpa'
    AND (length(dns_name) >= 100 OR length(domain(dns_name, 2)) >= 32)
GROUP BY window_start, src
HAVING count(DISTINCT domain(dns_name, 2)) FILTER (WHERE length(dns_name) >= 100) >= 5
    OR count(DISTINCT domain(dns_name, 2)) >= 20
