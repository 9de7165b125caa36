-- Every ten seconds has a row, so a dead link shows as zero packets. Windows that the start or the end cuts are left out.
CREATE VIEW link WITH (priority = 2, metrics = true) AS
SELECT window_start, estimate(count(*)) AS packets, coalesce(estimate(sum(len)), 0) AS bytes, kept() AS kept_ratio
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND, fill => true)
GROUP BY window_start
HAVING covered() = 1;

-- The ten largest senders. LIMIT keeps the number of series small.
CREATE VIEW talkers WITH (metrics = true) AS
SELECT window_start, src, estimate(sum(len)) AS bytes
FROM TUMBLE(packets, ts, INTERVAL '10' SECOND)
WHERE src IS NOT NULL
GROUP BY window_start, src
ORDER BY bytes DESC LIMIT 10;
