//! Tables that are put aside for a while, with each column's words in as few bytes as their range needs.
//!
//! A word is kept as its distance from the column's least. This is frame-of-reference coding (Goldstein, Ramakrishnan and
//! Shaft, 1998).

use multiversion::multiversion;

use super::array::{Column, Data};
use super::buffer::Buffer;
use super::sort::least_and_greatest;
use super::table::Table;

pub struct NarrowTable {
    pub rows: usize,
    columns: Vec<NarrowColumn>,
}

struct NarrowColumn {
    /// The column itself if there are no `distances`, and otherwise the column with no words.
    rest: Column,
    least: i64,
    distances: Option<Distances>,
}

enum Distances {
    OneByte(Vec<u8>),
    TwoBytes(Vec<u16>),
    FourBytes(Vec<u32>),
}

impl NarrowTable {
    pub fn of(table: &Table) -> Self {
        Self {
            rows: table.rows,
            columns: table.columns.iter().map(NarrowColumn::of).collect(),
        }
    }

    pub fn to_table(&self) -> Table {
        let columns = self.columns.iter().map(NarrowColumn::to_column);
        Table::new(self.rows, columns.collect())
    }

    pub fn allocated_bytes(&self) -> usize {
        let bytes = |column: &NarrowColumn| {
            let word_bytes = match column.distances {
                None => 0,
                Some(Distances::OneByte(_)) => size_of::<u8>(),
                Some(Distances::TwoBytes(_)) => size_of::<u16>(),
                Some(Distances::FourBytes(_)) => size_of::<u32>(),
            };
            column.rest.allocated_bytes() + self.rows * word_bytes
        };
        self.columns.iter().map(bytes).sum()
    }
}

impl NarrowColumn {
    fn of(column: &Column) -> Self {
        let mut narrow = Self {
            rest: column.clone(),
            least: 0,
            distances: None,
        };
        let Some(words) = column.words_and_codes() else {
            return narrow;
        };
        let (least, greatest) = least_and_greatest(words);
        narrow.least = least;
        narrow.distances = Some(match greatest.abs_diff(least) {
            ..=0xff => Distances::OneByte(convert(words, |word| (word - least) as u8)),
            0x100..=0xffff => Distances::TwoBytes(convert(words, |word| (word - least) as u16)),
            0x1_0000..=0xffff_ffff => {
                Distances::FourBytes(convert(words, |word| (word - least) as u32))
            }
            _ => return narrow,
        });
        replace_words(&mut narrow.rest, Vec::new());
        narrow
    }

    fn to_column(&self) -> Column {
        let least = self.least;
        let mut column = self.rest.clone();
        let words = match &self.distances {
            None => return column,
            Some(Distances::OneByte(each)) => convert(each, |byte| least + i64::from(byte)),
            Some(Distances::TwoBytes(each)) => convert(each, |bytes| least + i64::from(bytes)),
            Some(Distances::FourBytes(each)) => convert(each, |bytes| least + i64::from(bytes)),
        };
        replace_words(&mut column, words);
        column
    }
}

fn replace_words(column: &mut Column, new_words: Vec<i64>) {
    if let Data::Words(words) | Data::Coded { words, .. } = &mut column.data {
        *words = Buffer::from(new_words);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn convert<From: Copy, To: Copy + Default, Convert: Fn(From) -> To>(
    values: &[From],
    convert_one: Convert,
) -> Vec<To> {
    let mut converted = vec![To::default(); values.len()];
    for (target, &value) in converted.iter_mut().zip(values) {
        *target = convert_one(value);
    }
    converted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::Cell;

    #[test]
    fn a_table_comes_back_whole_at_the_edge_of_each_width() {
        let widths = [
            (0xff, 1),
            (0x100, 2),
            (0xffff, 2),
            (0x1_0000, 4),
            (0xffff_ffff, 4),
            (1 << 32, 8),
        ];
        for (span, word_bytes) in widths {
            for least in [i64::MIN, -3, i64::MAX - span] {
                let words = Column::from(vec![least + span, least, least + 1]);
                let others = [Cell::Null, Cell::Word(5), Cell::Word(2)]
                    .into_iter()
                    .collect();
                let table = Table::new(3, vec![words, others]);
                let narrow = NarrowTable::of(&table);
                assert_eq!(narrow.allocated_bytes(), 3 * (word_bytes + 2));
                for (column, original) in narrow.to_table().columns.iter().zip(&table.columns) {
                    assert!(column.cells().eq(original.cells()));
                }
            }
        }
    }
}
