-- TCP handshakes that never finish: unanswered, refused, or left half open.
-- An attempt has failed after 10 quiet seconds. One that the end of the input cuts short is listed too.
SELECT min(ts) AS opened, first(src) AS client, first(src_port) AS client_port,
    first(dst) AS server, first(dst_port) AS server_port,
    count(*) FILTER (WHERE syn AND NOT ack) AS syns,
    CASE WHEN count(*) FILTER (WHERE syn AND ack) > 0 THEN 'half open'
        WHEN count(*) FILTER (WHERE rst AND ack) > 0 THEN 'refused'
        ELSE 'unanswered' END AS outcome
FROM SESSION(tcp, ts, INTERVAL '10' SECOND)
GROUP BY window_start, flow_id
HAVING first(syn AND NOT ack) AND count(*) FILTER (WHERE ack AND NOT syn AND NOT rst) = 0 AND complete()
