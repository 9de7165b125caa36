//! One pool for the memory of a run, whose ceiling is `--max-memory`.
//!
//! Whatever can grow holds a [`Reservation`], and enlarges it before it allocates. Dropping a reservation returns its
//! bytes. Each reservation belongs to an [`Account`], of which there are three kinds:
//!
//! | account | holds | when memory runs short |
//! | --- | --- | --- |
//! | one for each query | operator state, intermediate tables, and rows not yet written | The query that holds the most fails. |
//! | overhead | read buffers, decompressors, workers' threads and histograms | The largest query fails, or the input does if it can't fit even alone. |
//! | batches | packets that were read and are still in use | Reading pauses, or paced and live packets are lost. |
//!
//! Batches drain by themselves, so they are never refused. They are limited to a quarter of the free memory instead,
//! which keeps a backlog from failing a query.

mod account;
mod ceiling;
mod huge_pages;
mod pool;
mod prefetch;
mod resident;

pub use account::{Account, Reservation};
pub use ceiling::default_ceiling;
pub use huge_pages::HugePages;
pub use pool::Pool;
pub use prefetch::{prefetch, prefetch_at};
pub use resident::keep_freed_pages_longer;
