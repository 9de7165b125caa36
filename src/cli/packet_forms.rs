//! Forms of the ready questions that need only packets, for where there is no one table of connections.
//!
//! Flink has no such table. Over several taps there would be one at each, and a connection's two directions may pass
//! different taps. These forms have the same columns, and guess from single packets where the others follow state.

use std::path::Path;

use super::queries::built_in;
use crate::query::sql::Script;

/// A question's name, and its form.
type PacketForm = (&'static str, &'static str);

/// For `weirq export`. The others need sessions, which can't be exported.
pub const FOR_FLINK: &[PacketForm] = &[(
    "retransmissions",
    include_str!("packet_forms/retransmissions.sql"),
)];

/// For a run over taps. Each tap tells retransmissions for itself.
pub const FOR_TAPS: &[PacketForm] = &[
    (
        "handshake_rtt",
        include_str!("packet_forms/handshake_rtt.sql"),
    ),
    (
        "failed_handshakes",
        include_str!("packet_forms/failed_handshakes.sql"),
    ),
    (
        "dns_response_time",
        include_str!("packet_forms/dns_response_time.sql"),
    ),
];

/// Replaces each script that is one of these questions, and tells the user. `place` says where they will run.
pub fn substitute(scripts: &mut [Script], forms: &[PacketForm], place: &str) {
    for (name, text) in forms {
        let question = built_in(Path::new(name)).expect("it is a built-in question");
        for script in scripts.iter_mut() {
            if script.text.trim() == question[0].text.trim() {
                script.text = (*text).into();
                tracing::info!(
                    "{place}, {} is worked out from single packets and not from connections, so its rows may differ",
                    script.name
                );
            }
        }
    }
}
