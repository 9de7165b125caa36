//! A view's latest window, as the page of metrics has it.

use std::sync::Arc;

/// It is cheap to clone.
#[derive(Clone, Default)]
pub struct ServedWindow {
    /// Which sink it is from. After a reload, the old sink of a name may still write.
    pub sink_number: u64,
    pub end_ns: i64,
    /// Its part of the page. It is empty once a later window has closed with no row.
    pub text: Arc<str>,
    /// Those over the limit, and those whose labels an earlier row has.
    pub rows_left_out: usize,
}
