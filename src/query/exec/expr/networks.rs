//! `prefix`, and the tests for constant networks, on addresses that are words and codes.

use std::hint::select_unpredictable;
use std::sync::Arc;

use hashbrown::HashMap;
use ipnet::IpNet;

use super::scalar;
use crate::column::{
    Address, Cell, Column, Dictionary, FIRST_CODE, KeyHash, Table, place_of_code, rows_of_codes,
};
use crate::error::Result;
use crate::query::plan::{Function, NetworkSet};

const IPV4_BITS: i64 = 32;

/// A prefix length that gives NULL, as every negative one does.
const NO_LENGTH: i64 = -1;

const MAX_RECENT: usize = 1 << 9;

/// Either function, with a constant as its second argument.
pub fn apply(function: &Function, addresses: Column, constant: Cell<'_>) -> Result<Column> {
    let quick = match function {
        Function::Prefix => constant
            .word()
            .and_then(|bits| prefix(&addresses, |_| bits)),
        _ => Address::from_cell(constant).and_then(|network| within(&addresses, network)),
    };
    if let Some(column) = quick {
        return Ok(column);
    }
    let rows = addresses.len();
    let arguments = vec![addresses, Column::repeat(constant, rows)];
    scalar::apply(function, &Table::new(rows, arguments))
}

/// Whether each address or network matches the set.
pub fn are_in_set(set: &NetworkSet, addresses: &Column) -> Column {
    let Some(words) = addresses.words_and_codes() else {
        let verdict = |cell| Address::from_cell(cell).map(|address| set.matches(address).into());
        return addresses.cells().map(verdict).map(Cell::from).collect();
    };
    let is_in_set = |&word: &i64| match place_of_code(word) {
        None => set.holds_word(word),
        Some(_) => address_of(addresses, word).is_some_and(|address| set.matches(address)),
    };
    addresses.with_words(words.iter().map(|word| is_in_set(word).into()).collect())
}

/// `prefix` with a length for each row.
pub fn prefixes(arguments: &Table) -> Result<Column> {
    let (addresses, lengths) = (&arguments.columns[0], &arguments.columns[1]);
    let words = lengths.words();
    let quick = match lengths.valid() {
        None => prefix(addresses, |row| words[row]),
        Some(valid) => prefix(
            addresses,
            |row| if valid[row] { words[row] } else { NO_LENGTH },
        ),
    };
    quick.map_or_else(|| scalar::apply(&Function::Prefix, arguments), Ok)
}

/// The address that a word of the column stands for.
fn address_of(column: &Column, word: i64) -> Option<Address> {
    Address::from_cell(match column.dictionary() {
        Some(dictionary) => dictionary.cell(word),
        None => Cell::Word(word),
    })
}

/// Each distinct network is worked out once. `None` if the column holds strings.
fn prefix(addresses: &Column, length_at: impl Fn(usize) -> i64) -> Option<Column> {
    /// In place of a word, since no address is negative.
    const NULL: i64 = -1;

    let addresses = &addresses.with_small_dictionary();
    let mut dictionary = Dictionary::default();
    let mut network_of = |word: i64, bits: i64| {
        let network = address_of(addresses, word).and_then(|address| address.prefix(bits));
        network.map_or(NULL, |network| {
            network.with_cell(|cell| match cell {
                Cell::Bytes(string) => dictionary.push(string),
                cell => cell.word().unwrap_or(NULL),
            })
        })
    };
    let address_words = addresses.words_and_codes()?;
    // By a key that has a network's first word above a byte for its length.
    let mut networks = HashMap::new();
    // Pairs of a key and its network, which are quicker to search than the map.
    let mut recent = vec![(NULL, NULL); addresses.len().next_power_of_two().min(MAX_RECENT)];
    let last_place = recent.len() - 1;
    let words = address_words.iter().enumerate().map(|(row, &word)| {
        let bits = length_at(row).clamp(NO_LENGTH, IPV4_BITS);
        let first_word = word & (-1 << (IPV4_BITS - bits.max(0)));
        // A NULL holds the word of a host number, which has no network either. A code is given its network later.
        let key = select_unpredictable(
            word >= FIRST_CODE,
            0,
            first_word << u8::BITS | i64::from(bits as u8),
        );
        let hash = KeyHash::new(0).with_word(key);
        let pair = &mut recent[hash.bits() as usize & last_place];
        if pair.0 != key {
            let network = networks.entry(key);
            *pair = (
                key,
                *network.or_insert_with(|| network_of(key >> u8::BITS, bits)),
            );
        }
        pair.1
    });
    let mut words: Vec<i64> = words.collect();
    if let Some(strings) = addresses.dictionary() {
        // For each string, the last length that it had and its network for that.
        let mut by_place = vec![(NO_LENGTH, NULL); strings.len()];
        for row in rows_of_codes(address_words) {
            let (code, bits) = (address_words[row as usize], length_at(row as usize));
            let pair = &mut by_place[(code - FIRST_CODE) as usize];
            if pair.0 != bits {
                *pair = (bits, network_of(code, bits));
            }
            words[row as usize] = pair.1;
        }
    }

    let mut valid = None;
    if words.contains(&NULL) {
        valid = Some(words.iter().map(|&word| word != NULL).collect());
        for word in &mut words {
            *word = (*word).max(0);
        }
    }
    Some(Column::with_nulls(words, valid).coded_by(&Arc::new(dictionary)))
}

/// `None` if the column holds strings, or `network` is a host number.
fn within(addresses: &Column, network: Address) -> Option<Column> {
    let ipv4_words = match network {
        Address::Ip(IpNet::V4(net)) => {
            let [first, last] = [net.network(), net.broadcast()].map(|ip| ip.octets());
            Some(Address::v4_word(first)..=Address::v4_word(last))
        }
        Address::Ip(IpNet::V6(_)) => None,
        Address::Host(_) => return None,
    };
    let is_within = |&word: &i64| match place_of_code(word) {
        None => ipv4_words
            .as_ref()
            .is_some_and(|words| words.contains(&word)),
        Some(_) => address_of(addresses, word).is_some_and(|inner| inner.is_within(network)),
    };
    let words = addresses.words_and_codes()?.iter();
    Some(addresses.with_words(words.map(|word| is_within(word).into()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::Value;

    fn stored(text: &str) -> Value {
        text.parse::<Address>()
            .unwrap()
            .with_cell(|cell| cell.into())
    }

    #[test]
    fn words_and_codes_give_what_strings_do() {
        let texts = [
            "7",
            "0.0.0.0",
            "10.1.2.3",
            "10.1.2.200",
            "255.255.255.255",
            "10.1.0.0/16",
            "::",
            "2001:db8::1",
            "2001:db8::/32",
        ];
        let mut dictionary = Dictionary::default();
        let words = texts.map(|text| match stored(text) {
            Value::Bytes(string) => dictionary.push(&string),
            value => value.cell().word().unwrap(),
        });
        let mut coded = Column::from(words.to_vec()).coded_by(&Arc::new(dictionary));
        coded.append(&Column::repeat(Cell::Null, 1));

        let lengths = [-1, 0, 8, 24, 31, 32, 33, 64, 128, 129].map(Value::Word);
        let constants = lengths.map(|bits| (Function::Prefix, bits));
        let networks = texts.iter().chain(&["0.0.0.0/0", "::/0", "10.1.2.9/24"]);
        let tests = networks.map(|text| (Function::Within, stored(text)));
        for (function, constant) in tests.chain(constants) {
            let quick = apply(&function, coded.clone(), constant.cell()).unwrap();
            let slow = apply(&function, coded.to_strings(), constant.cell()).unwrap();
            assert!(quick.cells().eq(slow.cells()), "{function:?} {constant:?}");
        }

        let lengths = [
            None,
            Some(i64::MIN),
            Some(0),
            Some(24),
            Some(32),
            Some(64),
            Some(i64::MAX),
        ];
        let rows = coded.len() * lengths.len();
        let addresses = coded.take(&Vec::from_iter((0..coded.len() as u32).cycle().take(rows)));
        let lengths = lengths.into_iter().cycle().take(rows).map(Cell::from);
        let arguments = Table::new(rows, vec![addresses, lengths.collect()]);
        let slow = scalar::apply(&Function::Prefix, &arguments).unwrap();
        assert!(prefixes(&arguments).unwrap().cells().eq(slow.cells()));
    }
}
