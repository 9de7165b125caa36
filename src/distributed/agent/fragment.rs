//! The paper's mobile query agent, at its host: feeds one query's merge with parcels, and sends the lead its rows and
//! its checkpoints.

use std::collections::VecDeque;

use super::connections::{Connections, malformed};
use super::directory::Node;
use super::link::Link;
use super::merge::Merge;
use super::mesh::Party;
use super::message::{Checkpoint, Message, News, Step, Terms};
use super::tap::PARCEL_BYTES;
use crate::column::time::END;
use crate::error::Result;

/// Rows are sent in tables of at most this many.
const SENT_ROWS: usize = 1 << 13;

pub struct Fragment {
    query: usize,
    pub epoch: u32,
    pub merge: Merge,
    feeds: Vec<Feed>,
    /// The rows up to this watermark were written before the fragment came here.
    given_to: i64,
    /// The parcels between two checkpoints come to at least this, and to twice the first one's size. So checkpoints
    /// are a bounded share of the traffic, and what the taps must keep is in step with the state.
    checkpoint_bytes: u64,
    bytes_to_checkpoint: u64,
}

struct Feed {
    tap: Node,
    parcels: VecDeque<Vec<u8>>,
    /// The number of the first of `parcels`, and the last such number that the tap was told.
    next: u64,
    told: Option<u64>,
}

impl Fragment {
    pub fn new(
        query: usize,
        epoch: u32,
        mut merge: Merge,
        terms: &Terms,
        checkpoint: Option<Checkpoint>,
        given_to: i64,
    ) -> Result<Self> {
        let &Terms {
            ref taps,
            checkpoint_bytes,
            ..
        } = terms;
        let mut next = vec![0; taps.len()];
        let state_bytes = checkpoint
            .as_ref()
            .map_or(0, |checkpoint| checkpoint.state.len() as u64);
        if let Some(checkpoint) = checkpoint {
            merge.restore(&checkpoint.state)?;
            next = Some(checkpoint.next)
                .filter(|next| next.len() == taps.len())
                .ok_or_else(malformed)?;
        }
        let feeds = taps.iter().zip(next).map(|(&tap, next)| Feed {
            tap,
            parcels: VecDeque::new(),
            next,
            told: None,
        });
        Ok(Self {
            query,
            epoch,
            merge,
            feeds: feeds.collect(),
            given_to,
            checkpoint_bytes,
            bytes_to_checkpoint: checkpoint_bytes.max(2 * state_bytes),
        })
    }

    pub fn receive(&mut self, from: Party, parcel: Vec<u8>) -> Result<()> {
        let feed = self
            .feeds
            .iter_mut()
            .find(|feed| Party::Member(feed.tap) == from)
            .ok_or_else(malformed)?;
        feed.parcels.push_back(parcel);
        Ok(())
    }

    /// Takes every parcel that it can. `lost` are the taps that will send no more.
    pub fn work(&mut self, lost: &[usize], post: &mut Connections) -> Result<()> {
        while !self.merge.is_done() {
            let (tap, watermark) = self.merge.slowest();
            match self.feeds[tap].parcels.pop_front() {
                Some(parcel) => {
                    self.merge.take(tap, &parcel)?;
                    self.feeds[tap].next += 1;
                    self.bytes_to_checkpoint = self
                        .bytes_to_checkpoint
                        .saturating_sub(parcel.len() as u64 + PARCEL_BYTES);
                }
                None if lost.contains(&tap) => {
                    self.merge.lose(tap);
                    self.tell(
                        post,
                        Step::Misses {
                            tap,
                            from: watermark,
                        },
                    )?;
                }
                None => break,
            }
            self.advance(post)?;
        }
        for feed in self
            .feeds
            .iter_mut()
            .filter(|feed| feed.told != Some(feed.next))
        {
            feed.told = Some(feed.next);
            post.send(
                Party::Member(feed.tap),
                &Message::Want {
                    query: self.query,
                    epoch: self.epoch,
                    next: feed.next,
                },
            )?;
        }
        Ok(())
    }

    fn advance(&mut self, post: &mut Connections) -> Result<()> {
        self.merge.advance(self.given_to, &mut |_| Ok(()))?;
        let (query, epoch, mut has_rows) = (self.query, self.epoch, false);
        let missed = self.merge.advance(END, &mut |rows| {
            has_rows |= rows.rows > 0;
            (0..rows.rows).step_by(SENT_ROWS).try_for_each(|first| {
                let step = Step::Rows(rows.slice(first..rows.rows.min(first + SENT_ROWS)));
                post.send(
                    Party::Lead,
                    &Message::News(News::Fragment { query, epoch, step }),
                )?;
                post.wait_while(Party::Lead, Link::is_backed_up)
            })
        })?;
        if self.merge.is_done() || has_rows || !missed.is_empty() {
            self.tell(
                post,
                Step::Reached {
                    watermark: self.merge.watermark,
                    missed,
                },
            )?;
        }
        if self.merge.is_done() {
            self.tell(post, Step::Done)?;
        } else if self.bytes_to_checkpoint == 0 {
            let state = self.merge.checkpoint();
            self.bytes_to_checkpoint = self.checkpoint_bytes.max(2 * state.len() as u64);
            self.tell(
                post,
                Step::Checkpoint(Checkpoint {
                    next: self.feeds.iter().map(|feed| feed.next).collect(),
                    state,
                }),
            )?;
        }
        Ok(())
    }

    fn tell(&self, post: &mut Connections, step: Step) -> Result<()> {
        post.send(
            Party::Lead,
            &Message::News(News::Fragment {
                query: self.query,
                epoch: self.epoch,
                step,
            }),
        )?;
        post.wait_while(Party::Lead, Link::is_backed_up)
    }
}
