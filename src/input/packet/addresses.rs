//! The columns `src` and `dst` of frames among which some are IPv6.
//!
//! The two share one dictionary, which is in order. So they are filtered, compared and grouped as words.

use std::sync::Arc;

use hashbrown::HashMap;

use super::fields::{NULL_WORD, with_marked_nulls};
use super::frame::{Frame, Side};
use crate::column::{Address, Column, Dictionary, FIRST_CODE, mask_of, place_of_code, rows_in};

/// The table of IPv6 addresses starts with room for one in this many frames.
const FRAMES_PER_ADDRESS: usize = 8;

/// The sources and the destinations, indexed by [`Side`].
pub fn address_columns<'a>(frames: impl Iterator<Item = Frame<'a>>) -> [Column; 2] {
    // IPv6 addresses first get codes in order of appearance.
    let mut places: HashMap<u128, usize> =
        HashMap::with_capacity(frames.size_hint().0 / FRAMES_PER_ADDRESS);
    let mut sides = [(); 2].map(|()| Vec::with_capacity(frames.size_hint().0));
    for frame in frames {
        for side in [Side::Source, Side::Destination] {
            let word = if frame.layers.version == 6 {
                frame.ipv6_address(side).map(|octets| {
                    let next_place = places.len();
                    let place = places.entry(u128::from_be_bytes(*octets));
                    FIRST_CODE + *place.or_insert(next_place) as i64
                })
            } else {
                frame.ipv4_address(side).map(Address::v4_word)
            };
            sides[side as usize].push(word.unwrap_or(NULL_WORD));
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
        for row in rows_in(&mask_of(&words, |word| word >= FIRST_CODE)) {
            let word = &mut words[row as usize];
            *word = codes[place_of_code(*word).expect("it is a code")];
        }
        with_marked_nulls(words).coded_by(&dictionary)
    })
}
