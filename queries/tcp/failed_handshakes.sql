-- TCP handshakes that never finish: unanswered, refused, or left half open.
-- An attempt has failed after 10 quiet seconds, or one after a reset. One that the input's end cuts short is listed too.
SELECT ts AS opened, client, client_port, server, server_port, syns, outcome
FROM handshakes
WHERE outcome <> 'done'
