-- Hosts that reset connections or advertise a zero window, every ten seconds.
-- A zero window says that src has no room for more data. It means nothing on a SYN, FIN or RST.
SELECT window_start, src, dst,
    estimate(count(*) FILTER (WHERE rst)) AS resets,
    estimate(count(*) FILTER (WHERE NOT rst)) AS zero_windows
FROM TUMBLE(tcp, ts, INTERVAL '10' SECOND)
WHERE rst OR (tcp_window = 0 AND NOT syn AND NOT fin)
GROUP BY window_start, src, dst
