//! Which streams each command offers. A new stream is registered here.

use crate::catalog::Catalog;
use crate::forage::pages_stream;
use crate::input::source::PacketStream;

/// For a run over packets.
pub fn over_packets() -> Catalog {
    let mut catalog = Catalog::default();
    for stream in PacketStream::ALL {
        catalog.register(stream.schema());
    }
    catalog.register_elsewhere(pages_stream(), "that stream belongs to `weirq forage`");
    catalog
}

/// For a search of a web site.
#[cfg(feature = "forage")]
pub fn over_pages() -> Catalog {
    let mut catalog = Catalog::default();
    catalog.register(pages_stream());
    for stream in PacketStream::ALL {
        catalog.register_elsewhere(stream.schema(), "`weirq forage` has only the stream pages");
    }
    catalog
}

/// Every stream, for planning a query that will not be run.
pub fn all() -> Catalog {
    let mut catalog = over_packets();
    catalog.register(pages_stream());
    catalog
}

#[cfg(test)]
mod tests;
