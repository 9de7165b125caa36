-- The round-trip time of each TCP handshake, from the SYN to the client's ACK.
-- That is one whole round trip, wherever on the path the capture is made. If the SYN was repeated, the last one counts.
SELECT last_syn AS opened, client, client_port, server, server_port, rtt
FROM handshakes
WHERE rtt IS NOT NULL
