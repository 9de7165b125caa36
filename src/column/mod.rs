//! Values, columns and tables.
//!
//! Every value is a 64-bit word or a string of bytes, encoded so that the encoding sorts as the value does.
//! Grouping, sorting, comparing and joining therefore never ask for a type; only arithmetic and printing do.

mod address;
mod array;
mod bitmap_sort;
mod buffer;
mod builder;
pub mod calendar;
mod cell;
mod copy;
mod dictionary;
mod digits;
mod mask;
mod narrow;
mod radix;
mod rank;
mod selection;
mod sort;
mod sort_memory;
mod table;
pub mod text;
pub mod time;
mod view;
pub mod zone;

pub use address::Address;
pub use array::{Column, compare_as_words};
pub use bitmap_sort::{bitmap_bytes, order_by_bitmap};
pub use builder::Builder;
pub use cell::{Cell, Type, Value, float_to_word, word_to_float};
pub use copy::NO_ROW;
pub use dictionary::{Dictionary, FIRST_CODE, place_of_code, replace_codes, rows_of_codes};
pub use mask::{all_true, bits_of, intersect, mask_of, mask_of_pairs, rows_in, rows_where};
pub use narrow::NarrowTable;
pub use rank::{KeyHash, RankBound, SPREAD_32, draw_rows, hash_keys, ranks_below};
pub use selection::Selection;
pub use sort::{Direction, is_rising, leading_count, order_by, sort};
pub use sort_memory::sort_bytes;
pub use table::Table;
pub use view::View;
