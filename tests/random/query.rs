//! Stacks random steps into whole queries.

use crate::dice::Dice;
use crate::relation::{Relation, Shape};
use crate::trace::Packet;

/// A larger input to a step would make the nested loops slow.
const MOST_ROWS: usize = 250;

pub struct Queries<'a> {
    pub dice: &'a mut Dice,
    pub packets: &'a [Packet],
}

impl Queries<'_> {
    pub fn any(&mut self) -> Relation {
        let (depth, shape) = (self.dice.below(3), Shape::random(self.dice));
        match self.dice.below(12) {
            0 => self.timed(depth).group_whole(self.dice),
            1 => self.timed(depth).union(self.timed(depth)),
            2 => self.timed(depth).top(self.dice),
            3 => self.timed(depth).over(self.dice),
            4 => self.timed(depth).distinct(),
            5..9 => self.timed(depth + 1),
            _ => self.windowed(depth, shape),
        }
    }

    /// A relation that has a clock.
    fn timed(&mut self, depth: usize) -> Relation {
        let shape = Shape::random(self.dice);
        let relation = match (depth.checked_sub(1), self.dice.below(8)) {
            (None, 0) => self.timed(0).union(self.timed(0)),
            (None, 1 | 2) => self.timed(0).project(self.dice),
            (None, _) => Relation::scan(self.dice, self.packets),
            (Some(depth), 0) => self.timed(depth).project(self.dice),
            (Some(depth), 1 | 2) => self.timed(depth).group_sessions(self.dice),
            (Some(depth), 3) => self.timed(depth).running(self.dice),
            (Some(depth), 4 | 5) => {
                let right = self.timed(depth);
                self.timed(depth).interval_join(self.dice, right)
            }
            (Some(depth), _) => self.windowed(depth, shape),
        };
        if relation.rows.len() > MOST_ROWS {
            self.timed(depth)
        } else {
            relation
        }
    }

    /// A relation whose times are the edges of this shape's windows.
    fn windowed(&mut self, depth: usize, shape: Shape) -> Relation {
        let relation = match (depth.checked_sub(1), self.dice.below(13)) {
            (_, 0 | 1) | (None, 2..5) => self.timed(depth).assign(self.dice, shape),
            (_, 2 | 3) | (None, _) => self.timed(depth).group_windows(self.dice, shape),
            (Some(depth), 4) => self.windowed(depth, shape).regroup(self.dice),
            (Some(depth), 5) => self
                .windowed(depth, shape)
                .union(self.windowed(depth, shape)),
            (Some(depth), 6) => self.windowed(depth, shape).distinct(),
            (Some(depth), 7) => self.windowed(depth, shape).top(self.dice),
            (Some(depth), 8) => self.windowed(depth, shape).over(self.dice),
            (Some(depth), 9) => self.windowed(depth, shape).running(self.dice),
            (Some(depth), _) => {
                let right = self.windowed(depth, shape);
                self.windowed(depth, shape).window_join(self.dice, right)
            }
        };
        if relation.rows.len() > MOST_ROWS {
            self.windowed(depth, shape)
        } else {
            relation
        }
    }
}
