-- The round-trip time of each TCP handshake, from the SYN to the client's ACK.
-- That is one whole round trip, wherever on the path the capture is made. The ACK must come within 3 seconds.
WITH pairs AS (
    SELECT s.ts, s.src AS client, s.src_port AS client_port, s.dst AS server, s.dst_port AS server_port,
        s.flow_id, a.ts - s.ts AS wait
    FROM tcp s JOIN tcp a
        ON a.flow_id = s.flow_id AND a.src = s.src AND a.tcp_seq = (s.tcp_seq + 1) % 4294967296
        AND a.ts BETWEEN s.ts AND s.ts + INTERVAL '3' SECOND
    WHERE s.syn AND NOT s.ack AND a.ack AND NOT a.syn AND NOT a.rst
)
-- A SYN can be repeated, and many ACKs can match it. The closest pair counts.
-- The join and the session both have flow_id as a key, so a sample keeps whole flows.
SELECT max(ts) AS opened, client, client_port, server, server_port, min(wait) AS rtt
FROM SESSION(pairs, ts, INTERVAL '3' SECOND)
GROUP BY window_start, client, client_port, server, server_port, flow_id
HAVING complete()
