//! The columns `src` and `dst` of frames among which some are IPv6.
//!
//! The two share one dictionary, which is in order. So they are filtered, compared and grouped as words.

use std::sync::Arc;

use hashbrown::HashMap;

use super::fields::{NULL_WORD, with_marked_nulls};
use super::frame::{Frame, Side};
use crate::column::{Address, Column, Dictionary, FIRST_CODE, replace_codes, rows_of_codes};

/// The table of IPv6 addresses starts with room for one in this many packets.
const PACKETS_PER_ADDRESS: usize = 2;

#[derive(Clone, Copy)]
pub enum StoredAddress {
    /// That of an IPv4 address, or [`NULL_WORD`].
    Word(i64),
    Ipv6(u128),
}

impl StoredAddress {
    /// A frame's source and destination.
    #[inline]
    pub fn pair_of(frame: Frame<'_>) -> [Self; 2] {
        [Side::Source, Side::Destination].map(|side| {
            let address = if frame.layers.version == 6 {
                let octets = frame.ipv6_address(side);
                octets.map(|octets| Self::Ipv6(u128::from_be_bytes(*octets)))
            } else {
                frame
                    .ipv4_address(side)
                    .map(Address::v4_word)
                    .map(Self::Word)
            };
            address.unwrap_or(Self::Word(NULL_WORD))
        })
    }
}

/// The sources and the destinations, indexed by [`Side`].
pub fn address_columns(pairs: impl Iterator<Item = [StoredAddress; 2]>) -> [Column; 2] {
    let (count, _) = pairs.size_hint();
    // IPv6 addresses first get codes in order of appearance.
    let mut places: HashMap<u128, usize> = HashMap::with_capacity(count / PACKETS_PER_ADDRESS);
    let mut sides = [(); 2].map(|()| Vec::with_capacity(count));
    for pair in pairs {
        for (words, address) in sides.iter_mut().zip(pair) {
            words.push(match address {
                StoredAddress::Word(word) => word,
                StoredAddress::Ipv6(address) => {
                    let next_place = places.len();
                    FIRST_CODE + *places.entry(address).or_insert(next_place) as i64
                }
            });
        }
    }

    let mut in_order: Vec<(u128, usize)> = places.into_iter().collect();
    in_order.sort_unstable_by_key(|&(address, _)| address);
    let mut dictionary = Dictionary::default();
    let mut codes = vec![0; in_order.len()];
    for (address, place) in in_order {
        codes[place] = dictionary.push(&Address::v6_bytes(address.to_be_bytes()));
    }
    let dictionary = Arc::new(dictionary);
    sides.map(|mut words| {
        let rows = rows_of_codes(&words);
        replace_codes(&mut words, &rows, &codes);
        with_marked_nulls(words).coded_by(&dictionary)
    })
}
