use std::collections::BTreeMap;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::column::{Address, Cell, Dictionary};
use crate::memory::Pool;

/// Numbers of any width, or addresses in any of the three layouts.
fn random_column(rng: &mut Xoshiro256PlusPlus, rows: usize, holds_addresses: bool) -> Column {
    let shift = rng.random_range(0..64);
    let null_share = [0.0, 0.1][rng.random_range(0..2)];
    let ipv6_share = [0.0, 0.3][rng.random_range(0..2)];
    let mut dictionary = Dictionary::default();
    let valid: Vec<bool> = (0..rows).map(|_| !rng.random_bool(null_share)).collect();
    let words = valid.iter().map(|is_valid| {
        let small = rng.random_range(0..9);
        if !is_valid {
            0
        } else if !holds_addresses {
            i64::from(small) << shift
        } else if rng.random_bool(ipv6_share) {
            dictionary.push(&Address::v6_bytes([small; 16]))
        } else {
            Address::v4_word([small; 4])
        }
    });
    let column = Column::with_nulls(words.collect(), Some(valid)).coded_by(&Arc::new(dictionary));
    if holds_addresses && rng.random_bool(0.2) {
        return column.to_strings();
    }
    column
}

fn row_of(table: &Table, row: usize) -> Vec<Cell<'_>> {
    table
        .columns
        .iter()
        .map(|column| column.cell(row))
        .collect()
}

#[test]
fn keys_keep_their_numbers_and_values_through_every_widening() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..60 {
        let kinds: Vec<bool> = (0..rng.random_range(0..6)).map(|_| rng.random()).collect();
        let batches: Vec<Table> = (0..8)
            .map(|_| {
                let rows = rng.random_range(1..400);
                let columns = kinds
                    .iter()
                    .map(|&kind| random_column(&mut rng, rows, kind));
                Table::new(rows, columns.collect())
            })
            .collect();

        let mut index = Index::new(&Account::for_query(&Pool::unlimited()), 0);
        let mut expected = BTreeMap::new();
        for batch in &batches {
            if rng.random() {
                let mut copy = Index::new(&index.account, 100);
                copy.copy_from(&index).unwrap();
                index = copy;
            }
            let known = index.len();
            let numbers = index.assign(batch).unwrap();
            let mut new_rows = Vec::new();
            for (row, &number) in numbers.iter().enumerate() {
                let next = expected.len() as u32;
                let known = *expected.entry(row_of(batch, row)).or_insert(next);
                assert_eq!(number, known);
                if known == next {
                    new_rows.push(row as u32);
                }
            }
            assert_eq!(first_rows(&numbers, known), new_rows);
            let keys = index.keys_at(&numbers).unwrap();
            assert!((0..batch.rows).all(|row| row_of(&keys, row) == row_of(batch, row)));
        }
        assert!(index.order().unwrap().iter().eq(expected.values()));
        let keys = index.into_keys().unwrap();
        assert_eq!(keys.rows, expected.len());
        for (key, &number) in &expected {
            assert_eq!(&row_of(&keys, number as usize), key);
        }
    }
}

#[test]
fn every_port_has_a_number_and_keeps_it_when_keys_widen() {
    let mut index = Index::new(&Account::for_query(&Pool::unlimited()), 0);
    let mut expected = BTreeMap::new();
    for (rows, limit) in [
        (9, 4),
        (9, 3_000),
        (900, 3_000),
        (70_000, 65_536),
        (9_000, 99_000),
    ] {
        let words = Vec::from_iter((0..rows).map(|row| row * 7_919 % limit));
        let keys = Table::new(words.len(), vec![words.clone().into()]);
        for (word, number) in words.into_iter().zip(index.assign(&keys).unwrap()) {
            let next = expected.len() as u32;
            assert_eq!(number, *expected.entry(word).or_insert(next));
        }
    }
    assert!(index.len() == expected.len() && index.len() > 65_536);
}

#[test]
fn an_index_of_few_keys_stays_small() {
    let account = Account::for_query(&Pool::unlimited());
    let mut addresses = Index::new(&account, 1);
    let mut ports = Index::new(&account, 1);
    for batch in 0..100 {
        // Every batch has other sources, which share a dictionary with its one destination.
        let mut dictionary = Dictionary::default();
        let destination = dictionary.push(&Address::v6_bytes([0; 16]));
        for source in 1..200 {
            let octets = u128::to_be_bytes(1_000 * batch + source);
            dictionary.push(&Address::v6_bytes(octets));
        }
        let column = Column::from(vec![destination; 4_000]).coded_by(&Arc::new(dictionary));
        addresses.assign(&Table::new(4_000, vec![column])).unwrap();
        let column = Column::from([53, 50_000].repeat(2_000));
        ports.assign(&Table::new(4_000, vec![column])).unwrap();
    }
    assert!(addresses.len() == 1 && addresses.charged_bytes() < 8 << 10);
    assert!(ports.len() == 2 && ports.charged_bytes() < 8 << 10);
}

#[test]
fn narrow_keys_sort_by_one_word_with_nulls_last() {
    let numbers = |cells: [Option<i64>; 5]| cells.into_iter().map(Cell::from).collect();
    let keys = vec![
        numbers([-2, -7, -2, -7, -2].map(Some)),
        numbers([None, Some(900), Some(0), Some(3), Some(901)]),
    ];
    let mut index = Index::new(&Account::for_query(&Pool::unlimited()), 0);
    index.assign(&Table::new(5, keys)).unwrap();
    assert_eq!(*index.order().unwrap(), [3, 1, 2, 4, 0]);
}

#[test]
fn eight_bytes_that_equal_a_small_word_come_back_as_bytes() {
    let mut index = Index::new(&Account::for_query(&Pool::unlimited()), 0);
    let bytes = 7i64.to_be_bytes();
    let keys = Table::new(1, vec![Column::repeat(Cell::Bytes(&bytes), 1)]);
    index.assign(&keys).unwrap();
    let keys = index.into_keys().unwrap();
    assert_eq!(keys.columns[0].cell(0).bytes(), Some(&bytes[..]));
}

#[test]
fn text_on_either_side_of_the_short_length_keeps_its_number_and_bytes() {
    let mut index = Index::new(&Account::for_query(&Pool::unlimited()), 0);
    let texts: Vec<Vec<u8>> = (0..80)
        .map(|at| vec![at % 2 * b'a'; usize::from(at / 2)])
        .collect();
    let keys = Table::new(
        80,
        vec![texts.iter().map(|text| Cell::Bytes(text)).collect()],
    );
    let numbers = index.assign(&keys).unwrap();
    assert_eq!(index.assign(&keys).unwrap(), numbers);
    // The two empty texts are equal.
    assert_eq!(index.len(), 79);
    assert!(
        index.keys_at(&numbers).unwrap().columns[0]
            .cells()
            .eq(keys.columns[0].cells())
    );
}

#[test]
fn two_addresses_of_one_site_take_one_lane_beside_ipv6() {
    let mut index = Index::new(&Account::for_query(&Pool::unlimited()), 0);
    let ipv4 = [[10, 0, 0, 1], [10, 255, 255, 254]].map(Address::v4_word);
    let mut dictionary = Dictionary::default();
    let ipv6 = dictionary.push(&Address::v6_bytes([1; 16]));
    let dual = Column::from(vec![ipv6, ipv4[1]]).coded_by(&Arc::new(dictionary));
    for (column, numbers) in [(Column::from(ipv4.to_vec()), [0, 1]), (dual, [2, 1])] {
        let keys = Table::new(2, vec![column.clone(), column]);
        assert_eq!(index.assign(&keys).unwrap(), numbers);
    }
    assert_eq!(index.packed.unwrap().packing.lanes, 1);
}
